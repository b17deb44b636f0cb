#include <algorithm>
#include <optional>
#include <utility>

#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

using Kind = Command::Kind;

std::string literal_text(const Word& word) {
  std::string text;
  for (const Part& part : word) text += part.text;
  return text;
}

class Parser {
 public:
  explicit Parser(WordReader reader) : in_(std::move(reader)) {}

  Commands script() {
    Commands commands = list();
    if (!in_.rest().empty())
      in_.fail(
          fmt::format("unexpected {}", in_quotes(in_.rest().substr(0, in_.rest().find_first_of(" \n")))));
    return commands;
  }

 private:
  bool is_at(std::string_view keyword) const {
    const std::string_view rest = in_.rest();
    return rest.starts_with(keyword) &&
           (rest.size() == keyword.size() ||
            std::string_view(" \t\n;&|()<>").find(rest[keyword.size()]) != std::string_view::npos);
  }
  bool take_keyword(std::string_view keyword) { return is_at(keyword) && in_.take(keyword); }
  void expect(std::string_view keyword, std::string_view opener, int line) {
    skip_lines();
    if (!take_keyword(keyword)) in_.fail(fmt::format("this {} lacks its {}", opener, keyword), line);
  }

  /// A here-document begins after the line that announces it.
  void skip_lines() {
    for (in_.skip_blanks(); in_.take("\n"); in_.skip_blanks()) {
      for (const std::string& end : std::exchange(here_documents_, {})) {
        for (std::string_view line; !in_.rest().empty() && trim(line) != end; in_.advance(line.size() + 1))
          line = in_.rest().substr(0, in_.rest().find('\n'));
      }
    }
  }

  bool is_at_end_of_list() const {
    const auto closers = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    return in_.rest().empty() || in_.rest().starts_with(')') || in_.rest().starts_with(";;") ||
           std::any_of(closers.begin(), closers.end(), [&](const char* closer) { return is_at(closer); });
  }

  Commands list() {
    const WordReader::Nested nested(in_);
    Commands commands;
    for (skip_lines(); !is_at_end_of_list(); skip_lines()) {
      commands.push_back(and_or());
      in_.skip_blanks();
      if (!in_.rest().starts_with(";;") && !in_.take(";")) in_.take("&");
    }
    return commands;
  }

  Command and_or() {
    constexpr int kLongestChain = 200;
    Command left = pipeline();
    for (int length = 0;; ++length) {
      in_.skip_blanks();
      const bool both = in_.take("&&");
      if (!both && !in_.take("||")) return left;
      if (length == kLongestChain) in_.fail("this chain of commands is too long");
      Command joined{.kind = both ? Kind::both : Kind::either, .line = left.line};
      joined.children.push_back(std::move(left));
      skip_lines();
      joined.children.push_back(pipeline());
      left = std::move(joined);
    }
  }

  Command pipeline() {
    const int line = in_.line();
    const bool negates = take_keyword("!");
    Commands stages;
    for (;; skip_lines()) {
      stages.push_back(command());
      while (take_redirection()) {
      }
      if (in_.rest().starts_with("||") || (!in_.take("|&") && !in_.take("|"))) break;
    }
    if (stages.size() > 1) {
      for (Command& stage : stages) stage = {.kind = Kind::subshell, .line = line, .children = {stage}};
    }
    return stages.size() == 1 && !negates ? std::move(stages.front())
                                          : Command{.kind = negates ? Kind::negation : Kind::group,
                                                    .line = line,
                                                    .children = std::move(stages)};
  }

  bool take_redirection() {
    in_.skip_blanks();
    const std::size_t sign = in_.rest().starts_with("&>") ? 1 : in_.rest().find_first_not_of("0123456789");
    if (sign == std::string_view::npos || (in_.rest()[sign] != '<' && in_.rest()[sign] != '>')) return false;
    in_.advance(sign);
    const bool is_here_document = in_.rest().starts_with("<<") && !in_.rest().starts_with("<<<");
    in_.advance(in_.rest().find_first_not_of(is_here_document ? "<-" : "<>&|"));
    in_.skip_blanks();
    if (in_.take("(") || in_.take(">(") || in_.take("<(")) {
      list();
      in_.take(")");
    } else if (const Word target = in_.word(); is_here_document) {
      here_documents_.push_back(literal_text(target));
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
    if (take_keyword("[[")) return test(line);
    if (take_keyword("if")) return if_chain(line);
    if (take_keyword("case")) return case_of(line);
    if (take_keyword("for")) return for_each(line);
    if (take_keyword("while") || take_keyword("until")) {
      list();
      return loop_body({.kind = Kind::loop, .line = line});
    }
    const bool is_function = take_keyword("function");
    Command simple = simple_command(is_function);
    if (!is_function && (simple.words.size() != 1 || !in_.rest().starts_with('('))) return simple;
    if (simple.words.empty() || (in_.take("(") && (in_.skip_blanks(), !in_.take(")"))))
      in_.fail("unexpected (; quote it");
    skip_lines();
    return {.kind = Kind::function,
            .line = line,
            .name = literal_text(simple.words.front()),
            .children = {command()}};
  }

  Command test(int line) {
    Command test{.kind = Kind::test, .line = line};
    for (skip_lines(); !take_keyword("]]"); skip_lines()) {
      if (in_.rest().empty()) in_.fail("this [[ lacks its ]]", line);
      test.words.push_back(in_.test_word());
    }
    return test;
  }

  Command if_chain(int line) {
    Command chain{.kind = Kind::if_chain, .line = line};
    do {
      Clause clause{.condition = list()};
      if (clause.condition.empty()) in_.fail("this if has no condition", line);
      expect("then", "if", line);
      clause.body = list();
      chain.clauses.push_back(std::move(clause));
    } while (take_keyword("elif"));
    if (take_keyword("else")) chain.clauses.push_back({.body = list()});
    expect("fi", "if", line);
    return chain;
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
      in_.take(";;");
      choice.clauses.push_back(std::move(clause));
    }
    return choice;
  }

  Command for_each(int line) {
    in_.skip_blanks();
    Command loop{.kind = Kind::loop, .line = line};
    if (in_.take("((")) {
      const std::string start = literal_text(in_.arithmetic());
      loop.name = trim(start).substr(0, length_of_name(trim(start)));
    } else {
      loop.kind = Kind::for_each;
      loop.name = literal_text(in_.word());
      skip_lines();
      if (take_keyword("in")) loop.words = words_of_line();
    }
    in_.skip_blanks();
    in_.take(";");
    return loop_body(std::move(loop));
  }

  Command loop_body(Command loop) {
    expect("do", "loop", loop.line);
    loop.children = list();
    expect("done", "loop", loop.line);
    return loop;
  }

  std::vector<Word> words_of_line() {
    std::vector<Word> words;
    for (in_.skip_blanks(); !in_.rest().empty() &&
                            std::string_view("\n;&|()<>").find(in_.rest().front()) == std::string_view::npos;
         in_.skip_blanks())
      words.push_back(in_.word());
    return words;
  }

  std::optional<Assignment> take_assignment() {
    const std::size_t length = length_of_name(in_.rest());
    const bool appends = in_.rest().substr(length).starts_with("+=");
    if (length == 0 || (!appends && !in_.rest().substr(length).starts_with('='))) return std::nullopt;
    Assignment assignment{
        .name = std::string(in_.rest().substr(0, length)), .appends = appends, .line = in_.line()};
    in_.advance(length + (appends ? 2 : 1));
    assignment.is_array = in_.take("(");
    if (!assignment.is_array) assignment.values = {in_.word()};
    while (assignment.is_array && (skip_lines(), !in_.take(")"))) {
      const std::vector<Word> words = words_of_line();
      if (words.empty()) in_.fail("this array is never closed", assignment.line);
      assignment.values.insert(assignment.values.end(), words.begin(), words.end());
    }
    return assignment;
  }

  Command simple_command(bool only_a_name) {
    Command simple{.line = in_.line()};
    const std::size_t before = in_.rest().size();
    for (bool takes_assignments = true; !only_a_name || simple.words.empty();) {
      if (take_redirection()) continue;
      if (auto assignment = takes_assignments ? take_assignment() : std::nullopt) {
        simple.assignments.push_back(*std::move(assignment));
        continue;
      }
      if (in_.rest().empty() ||
          std::string_view("\n;&|()").find(in_.rest().front()) != std::string_view::npos)
        break;
      Word word = in_.word();
      if (word.empty()) continue;
      simple.words.push_back(std::move(word));
      const std::string name = literal_text(simple.words.front());
      takes_assignments = name == "export" || name == "local" || name == "declare" || name == "readonly";
    }
    if (in_.rest().size() == before)
      in_.fail(fmt::format("expected a command, not {}", in_quotes(in_.rest().substr(0, 1))));
    in_.skip_blanks();
    return simple;
  }

  WordReader in_;
  std::vector<std::string> here_documents_;
};

}  // namespace

Commands parse_script(const std::shared_ptr<const Source>& source, std::string_view text, int first_line) {
  return Parser({source, text, first_line}).script();
}

}  // namespace sim::shell
