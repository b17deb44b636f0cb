#include <algorithm>
#include <utility>

#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

constexpr int kLongestChain = 200;

std::string literal_text(const Word& word) {
  std::string text;
  for (const Part& part : word) text += part.text;
  return text;
}

Command wrapped(Command::Kind kind, Command inner) {
  Command outer{.kind = kind, .line = inner.line};
  outer.children.push_back(std::move(inner));
  return outer;
}

class Parser {
 public:
  explicit Parser(WordReader& reader) : in_(reader) {}

  Commands whole() {
    Commands commands = list();
    if (!documents_.empty() && !in_.rest().empty()) in_.fail("expected the here-document before this closes");
    return commands;
  }

  Commands list() {
    const WordReader::Nested nested(in_);
    Commands commands;
    for (skip_lines(); !is_at_end_of_list(); skip_lines()) {
      Command next = chain([&] { return pipeline(); }, "&&", "||");
      if (in_.take("&")) {
        next = wrapped(Kind::background, std::move(next));
      } else if (!is_at_end_of_clause()) {
        in_.take(";");
      }
      commands.push_back(std::move(next));
    }
    return commands;
  }

 private:
  using Kind = Command::Kind;

  bool is_at(std::string_view keyword) const {
    const std::string_view rest = in_.rest();
    return rest.starts_with(keyword) &&
           (rest.size() == keyword.size() ||
            std::string_view(" \t\n;&|()<>").find(rest[keyword.size()]) != std::string_view::npos);
  }
  bool is_at_any(std::string_view signs) const {
    return in_.rest().empty() || signs.find(in_.rest().front()) != std::string_view::npos;
  }
  bool take_keyword(std::string_view keyword) { return is_at(keyword) && in_.take(keyword); }
  void expect(std::string_view keyword, std::string_view opener, int line) {
    skip_lines();
    if (!take_keyword(keyword)) in_.fail(fmt::format("this {} lacks its {}", opener, keyword), line);
  }

  void read_body(HereDocument& document) {
    document.line = in_.line();
    for (bool is_continued = false; !in_.rest().empty();) {
      std::string_view line = in_.rest().substr(0, in_.rest().find('\n'));
      in_.advance(line.size() + 1);
      if (document.strips_tabs) line.remove_prefix(std::min(line.find_first_not_of('\t'), line.size()));
      if (line == document.end && !is_continued) return;
      is_continued = !document.is_quoted && (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
      document.text.append(line) += '\n';
    }
  }

  /// A here-document begins after the line that announces it.
  void skip_lines() {
    for (in_.skip_blanks(); in_.take("\n"); in_.skip_blanks()) {
      for (const std::shared_ptr<HereDocument>& document : std::exchange(documents_, {}))
        read_body(*document);
    }
  }

  bool is_at_end_of_clause() const { return in_.rest().starts_with(";;") || in_.rest().starts_with(";&"); }
  bool is_at_end_of_list() const {
    const auto closers = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    return is_at_any(")") || is_at_end_of_clause() ||
           std::any_of(closers.begin(), closers.end(), [&](const char* closer) { return is_at(closer); });
  }

  /// Joins links from the left, wherever one of two signs stands between them.
  template <class Link>
  Command chain(const Link& link, std::string_view sign, std::string_view other_sign) {
    Command left = link();
    for (int length = 0;; ++length) {
      in_.skip_blanks();
      const Kind kind = in_.rest().starts_with("&&") ? Kind::both : Kind::either;
      if (!in_.take(sign) && !in_.take(other_sign)) return left;
      if (length == kLongestChain) in_.fail("this chain of commands is too long");
      left = wrapped(kind, std::move(left));
      skip_lines();
      left.children.push_back(link());
    }
  }

  Command pipeline() {
    Command stages{.kind = Kind::pipeline, .line = in_.line()};
    if (take_keyword("time") && (in_.skip_blanks(), take_keyword("-p"))) in_.skip_blanks();
    const bool negates = take_keyword("!");
    for (;; skip_lines()) {
      Command& stage = stages.children.emplace_back(command());
      while (take_redirection(stage.kind == Kind::function ? stage.children.front() : stage)) {
      }
      if (in_.rest().starts_with("||") || (!in_.take("|&") && !in_.take("|"))) break;
    }
    Command whole = std::move(stages.children.size() == 1 ? stages.children.front() : stages);
    if (negates) return wrapped(Kind::negation, std::move(whole));
    return whole;
  }

  bool is_at_process() const { return in_.rest().starts_with("<(") || in_.rest().starts_with(">("); }
  Part process() {
    const std::string_view opener = in_.rest().substr(0, 2);
    in_.advance(2);
    return in_.substitution(opener, true);
  }

  /// Takes the {NAME} of {NAME}>FILE, and gives the name.
  std::string take_name_of_descriptor() {
    if (!in_.rest().starts_with('{')) return "";
    const std::string_view name = in_.rest().substr(1, length_of_name(in_.rest().substr(1)));
    const std::string_view after = in_.rest().substr(1 + name.size());
    if (name.empty() || (!after.starts_with("}<") && !after.starts_with("}>"))) return "";
    in_.advance(name.size() + 2);
    return std::string(name);
  }

  bool take_redirection(Command& command) {
    constexpr int kFirstFreeDescriptor = 10;
    in_.skip_blanks();
    const std::string variable = take_name_of_descriptor();
    const std::size_t digits = in_.rest().find_first_not_of("0123456789");
    if (digits > 4 || is_at_process()) return false;
    const auto signs = {"&>>", "&>", "<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"};
    const auto* sign = std::find_if(signs.begin(), signs.end(), [&](std::string_view one) {
      return in_.rest().substr(digits).starts_with(one) && (digits == 0 || one.front() != '&');
    });
    if (sign == signs.end()) return false;
    Redirection& redirection =
        command.redirections.emplace_back(Redirection{.sign = *sign, .variable = variable});
    redirection.descriptor = digits > 0 ? std::stoi(std::string(in_.rest().substr(0, digits)))
                                        : static_cast<int>(redirection.sign.front() != '<');
    if (!variable.empty()) redirection.descriptor = kFirstFreeDescriptor;
    in_.advance(digits + redirection.sign.size());
    in_.skip_blanks();
    const bool is_process = is_at_process();
    redirection.target = is_process ? Word{process()} : in_.word();
    if (is_process) redirection.sign += '(';
    if (redirection.sign == "<<" || redirection.sign == "<<-") {
      redirection.document = documents_.emplace_back(std::make_shared<HereDocument>(
          HereDocument{.end = literal_text(redirection.target),
                       .is_quoted = std::ranges::any_of(redirection.target, &Part::quoted),
                       .strips_tabs = redirection.sign == "<<-"}));
    }
    return true;
  }

  Command command() {
    const WordReader::Nested nested(in_);
    in_.skip_blanks();
    const int line = in_.line();
    if (in_.take("((")) return {.kind = Kind::arithmetic, .line = line, .words = {in_.arithmetic()}};
    if (in_.take("(")) {
      Command subshell{.kind = Kind::subshell, .line = line, .children = list()};
      if (!in_.take(")")) in_.fail("this ( is never closed", line);
      return subshell;
    }
    if (take_keyword("{")) {
      Command group{.kind = Kind::group, .line = line, .children = list()};
      expect("}", "{", line);
      return group;
    }
    if (take_keyword("[[")) {
      Command test = alternatives();
      expect("]]", "[[", line);
      return test;
    }
    if (take_keyword("if")) return if_chain(line);
    if (take_keyword("case")) return case_of(line);
    if (take_keyword("for")) return for_each(line);
    if (const bool is_until = take_keyword("until"); is_until || take_keyword("while")) {
      Command condition{.kind = is_until ? Kind::negation : Kind::group, .line = line, .children = list()};
      return loop(std::move(condition));
    }
    if (is_at("select") || is_at("coproc")) in_.fail("select and coproc are not interpreted; take this out");
    const bool is_function = take_keyword("function");
    Command simple = simple_command(is_function);
    if (!is_function && (simple.words.size() != 1 || !in_.rest().starts_with('('))) return simple;
    if (simple.words.empty() || (in_.take("(") && (in_.skip_blanks(), !in_.take(")"))))
      in_.fail("unexpected (; quote it");
    skip_lines();
    Command function = wrapped(Kind::function, command());
    function.name = literal_text(simple.words.front());
    return function;
  }

  Command alternatives() {
    return chain([&] { return chain([&] { return comparison(); }, "&&", "&&"); }, "||", "||");
  }

  Command comparison() {
    const WordReader::Nested nested(in_);
    skip_lines();
    if (take_keyword("!")) return wrapped(Kind::negation, comparison());
    Command test{.kind = Kind::test, .line = in_.line()};
    if (in_.take("(")) {
      test = alternatives();
      if (!in_.take(")")) in_.fail("this ( is never closed", test.line);
    }
    for (skip_lines(); !is_at("]]") && !is_at_any("&|);"); skip_lines()) {
      if (test.kind != Kind::test || test.words.size() == 3) in_.fail("this [[ lacks its ]]", test.line);
      if (const std::string sign(in_.rest().substr(0, 1)); in_.take("<") || in_.take(">")) {
        test.words.push_back({{.line = in_.line(), .text = sign}});
      } else {
        const bool is_pattern = test.words.size() == 2 && literal_text(test.words[1]).find('=') < 2;
        test.words.push_back(is_pattern ? in_.pattern_word() : in_.word());
      }
    }
    return test;
  }

  Command if_chain(int line) {
    Command choice{.kind = Kind::if_chain, .line = line};
    do {
      Clause clause{.condition = list()};
      if (clause.condition.empty()) in_.fail("this if has no condition", line);
      expect("then", "if", line);
      clause.body = list();
      choice.clauses.push_back(std::move(clause));
    } while (take_keyword("elif"));
    if (take_keyword("else")) choice.clauses.push_back({.body = list()});
    expect("fi", "if", line);
    return choice;
  }

  Command case_of(int line) {
    in_.skip_blanks();
    Command choice{.kind = Kind::case_of, .line = line, .words = {in_.word()}};
    expect("in", "case", line);
    for (skip_lines(); !take_keyword("esac"); skip_lines()) {
      Clause clause;
      in_.take("(");
      do {
        in_.skip_blanks();
        clause.patterns.push_back(in_.word());
        in_.skip_blanks();
      } while (in_.take("|"));
      if (!in_.take(")")) in_.fail("this case lacks a ) or its esac", line);
      clause.body = list();
      for (const std::string_view ending : {";;&", ";;", ";&"}) {
        if (clause.ending.empty() && in_.take(ending)) clause.ending = ending;
      }
      choice.clauses.push_back(std::move(clause));
    }
    return choice;
  }

  /// `for ((a; b; c))` is `((a))`, and then a loop that runs `((c))` after each round.
  Command counting_loop(int line) {
    Commands sums(1, {.kind = Kind::arithmetic, .line = line, .words = {{}}});
    for (const Part& part : in_.arithmetic()) {
      if (part.kind != Part::Kind::literal) {
        sums.back().words.front().push_back(part);
        continue;
      }
      for (const char c : part.text) {
        if (c == ';') sums.push_back({.kind = Kind::arithmetic, .line = line, .words = {{}}});
        if (c != ';') sums.back().words.front().push_back({.quoted = true, .line = line, .text = {c}});
        if (sums.size() > 3 || sums.back().words.front().size() > kLongestChain * 5)
          in_.fail("expected three short expressions here", line);
      }
    }
    if (sums.size() != 3) in_.fail("expected three short expressions here", line);
    const bool is_endless = trim(literal_text(sums[1].words.front())).empty();
    Command whole = wrapped(Kind::group, std::move(sums[0]));
    whole.children.push_back(loop(is_endless ? Command{.kind = Kind::group, .line = line} : sums[1]));
    whole.children.back().children.push_back(std::move(sums[2]));
    return whole;
  }

  Command for_each(int line) {
    in_.skip_blanks();
    if (in_.take("((")) return counting_loop(line);
    Command each{.kind = Kind::for_each, .line = line, .name = literal_text(in_.word())};
    skip_lines();
    if (take_keyword("in")) {
      for (in_.skip_blanks(); !is_at_any("\n;&|()<>"); in_.skip_blanks()) each.words.push_back(in_.word());
    } else {
      each.words = {{{.kind = Part::Kind::variable, .quoted = true, .line = line, .text = "@"}}};
    }
    each.children = loop_body(line);
    return each;
  }

  Command loop(Command condition) {
    Command whole{.kind = Kind::loop, .line = condition.line};
    whole.clauses.push_back({.body = loop_body(condition.line)});
    whole.clauses.front().condition.push_back(std::move(condition));
    return whole;
  }

  Commands loop_body(int line) {
    in_.skip_blanks();
    in_.take(";");
    expect("do", "loop", line);
    Commands body = list();
    expect("done", "loop", line);
    return body;
  }

  /// Gives the length of the [subscript] that `text` begins with, if an assignment to it follows; else 0.
  static std::size_t length_of_subscript(std::string_view text) {
    constexpr std::size_t kLongestSubscript = 256;
    int depth = 0;
    for (std::size_t i = 0; text.starts_with('[') && i < std::min(text.size(), kLongestSubscript); ++i) {
      depth += static_cast<int>(text[i] == '[') - static_cast<int>(text[i] == ']');
      const std::string_view after = text.substr(i + 1);
      if (depth == 0) return after.starts_with('=') || after.starts_with("+=") ? i + 1 : 0;
    }
    return 0;
  }

  std::optional<Assignment> take_assignment() {
    const std::size_t length = length_of_name(in_.rest());
    const std::string_view sign = in_.rest().substr(length + length_of_subscript(in_.rest().substr(length)));
    if (length == 0 || (!sign.starts_with('=') && !sign.starts_with("+="))) return std::nullopt;
    Assignment assignment{.name = std::string(in_.rest().substr(0, length)), .line = in_.line()};
    in_.advance(length);
    Element only;
    if (in_.take("[")) only.subscript = in_.subscript();
    assignment.appends = in_.take("+");
    in_.take("=");
    assignment.is_array = in_.take("(");
    if (!assignment.is_array) assignment.elements.push_back({std::move(only.subscript), in_.word()});
    while (assignment.is_array && (skip_lines(), !in_.take(")"))) {
      if (is_at_any(";&|(<>")) in_.fail("this array is never closed", assignment.line);
      Element& element = assignment.elements.emplace_back();
      if (length_of_subscript(in_.rest()) > 0 && in_.take("[")) element.subscript = in_.subscript();
      if (element.subscript && !in_.take("=")) in_.fail("+= inside an array is not interpreted");
      element.value = in_.word();
    }
    return assignment;
  }

  Command simple_command(bool only_a_name) {
    Command simple{.line = in_.line()};
    const std::size_t before = in_.rest().size();
    for (bool takes_assignments = true; !only_a_name || simple.words.empty();) {
      if (take_redirection(simple)) continue;
      if (auto assignment = takes_assignments ? take_assignment() : std::nullopt) {
        (simple.words.empty() ? simple.assignments : simple.declarations).push_back(*std::move(assignment));
        continue;
      }
      if (is_at_any("\n;&|()")) break;
      Word word = is_at_process() ? Word{process()} : in_.word();
      if (word.empty()) continue;
      simple.words.push_back(std::move(word));
      if (simple.words.size() == 1)
        takes_assignments = declares_variables(literal_text(simple.words.front()));
    }
    if (in_.rest().size() == before)
      in_.fail(fmt::format("expected a command, not {}", in_quotes(in_.rest().substr(0, 1))));
    in_.skip_blanks();
    return simple;
  }

  WordReader& in_;
  std::vector<std::shared_ptr<HereDocument>> documents_;
};

}  // namespace

Commands parse_commands(WordReader& reader) { return Parser(reader).whole(); }

Script parse_script(const std::shared_ptr<const Source>& source, std::string_view text, int first_line) {
  WordReader reader(source, text, first_line);
  Commands commands = parse_commands(reader);
  if (const std::string_view rest = reader.rest(); !rest.empty())
    reader.fail(fmt::format("unexpected {}", in_quotes(rest.substr(0, rest.find_first_of(" \n")))));
  return {std::move(commands), reader.mended_lines()};
}

}  // namespace sim::shell
