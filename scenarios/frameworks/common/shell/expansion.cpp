#include "scenarios/frameworks/common/shell/expansion.h"

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/braces.h"
#include "scenarios/frameworks/common/shell/fields.h"
#include "scenarios/frameworks/common/shell/merging.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

Pieces pieces_of(Context& context, const Word& word);

bool may_assign(const Word& word) {
  return std::ranges::any_of(word, [](const Part& part) {
    return part.kind == Part::Kind::arithmetic || part.is_indexed || part.operation == ":" ||
           part.operation.ends_with('=') || may_assign(part.operand) || may_assign(part.second);
  });
}

/// This is one $NAME or ${...}.
class Parameter {
 public:
  Parameter(Context& context, const Part& part) : context_(context), part_(part) {
    refer_to(part.text, part.is_indexed ? expand_text(context, part.index) : "0");
    // A subscript such as i++ is evaluated once, however often the element is looked at.
    const bool steps =
        subscript_.find("++") != std::string::npos || subscript_.find("--") != std::string::npos;
    if (!steps || context.read(name_).kind == Variable::Kind::table) return;
    if (part.operation.ends_with('='))
      context.fail("a default for an element whose subscript steps is not interpreted");
    subscript_ = calculate(context, subscript_);
  }

  Pieces expanded() {
    if (part_.is_indirect && is_whole()) return pieces(subscripts());
    if (const std::optional<std::string> doubt = part_.is_indirect ? follow() : std::nullopt)
      return pieces({context_.any_words(*doubt)});
    const std::string& operation = part_.operation;
    if (operation == "length") {
      const std::string count = length();
      return {{context_.word(count), Unknowns::any_in(count) ? Piece::Kind::quoted : kind()}};
    }
    Arguments values = lookup();
    for (const Argument& value : values) context_.spend(value.text.size());
    if (!operation.empty() && std::string_view("-=?+").find(operation.back()) != std::string_view::npos)
      return with_default(std::move(values));
    if (values.empty() && !is_whole()) {
      const std::string unset = unset_text();
      return pieces({context_.word(operation.empty() || unset.empty() ? unset : context_.mark_like(unset))});
    }
    if (operation == ":" && is_whole()) return pieces(slice(std::move(values)));
    if (!operation.empty()) edit(values);
    return pieces(std::move(values));
  }

 private:
  bool is_whole() const { return subscript_ == "@" || subscript_ == "*"; }
  bool is_positional() const { return all_digits(name_) && name_ != "0"; }
  Piece::Kind kind() const { return part_.quoted ? Piece::Kind::quoted : Piece::Kind::expanded; }
  std::string unknown(std::string_view cause) {
    return Unknowns::any_in(cause) ? context_.mark_like(cause)
                                   : context_.mark(fmt::format("${{{}{}...}}", part_.text, part_.operation));
  }

  void refer_to(const std::string& name, const std::string& subscript) {
    const bool is_all = name == "@" || name == "*";
    name_ = is_all ? kPositional : name;
    subscript_ = is_all ? name : subscript;
  }

  /// Turns to the variable that this one names, as ${!X} does. Gives a mark if that is unknown.
  std::optional<std::string> follow() {
    const std::string target = joined(lookup());
    const std::size_t open = std::min(target.find('['), target.size());
    const std::string name = target.substr(0, open);
    const bool is_indexed = open < target.size();
    if (name_ == "#" || Unknowns::any_in(target) || (is_indexed && !target.ends_with(']')) ||
        target.find('$') != std::string::npos || (!is_name(name) && !integer_in(target)))
      return unknown(target);
    if (const Variable* own = context_.find(name_); own != nullptr && !own->attributes.refers_to.empty())
      return unknown("");
    refer_to(name, is_indexed ? target.substr(open + 1, target.size() - open - 2) : "0");
    return std::nullopt;
  }

  /// After a file that could not be read, --env gives the items of an array that it may have filled.
  void take_given_items() {
    const auto given = context_.environment.find(name_);
    if (context_.state.unread.empty() || given == context_.environment.end()) return;
    const Variable& variable = context_.read(name_);
    if (variable.kind == Variable::Kind::scalar && joined(variable.values) == given->second)
      context_.assign_list(name_, {context_.any_words(context_.state.unread)});
  }

  /// Gives no value if it is not set.
  Arguments lookup() {
    if (name_ == "#") return {context_.word(count_of(kPositional))};
    if (name_ == "?" && context_.state.status.is(true)) return {context_.word("0")};
    if (name_ == "?" && !context_.state.status.is_known())
      return {context_.word(unknown(context_.state.status.doubt))};
    if (!is_name(name_) && name_ != kPositional && !all_digits(name_))
      return {context_.word(context_.mark("$" + name_))};
    if (is_whole()) {
      take_given_items();
      const Variable& variable = context_.read(name_);
      // The order of a table is bash's own.
      if (variable.kind != Variable::Kind::table || variable.values.size() < 2) return variable.values;
      return {context_.any_words(context_.mark(fmt::format("the order of ${{{}[@]}}", name_)))};
    }
    const std::optional<Argument> value = is_positional() && !context_.environment.contains(name_)
                                              ? context_.element(kPositional, "10#" + name_ + "-1")
                                              : context_.element(name_, subscript_);
    return value ? Arguments{*value} : Arguments{};
  }

  /// What the script has never set might come from the environment.
  std::string unset_text() {
    if (!context_.read(is_positional() ? kPositional : name_).is_inherited) return "";
    return context_.unknowns.mark({context_.line, "$" + name_, name_, true, context_.source});
  }

  std::string count_of(const std::string& name) {
    const Arguments& values = context_.read(name).values;
    context_.spend(values.size());
    const Argument* vague = first_uncounted(values);
    if (vague == nullptr) return std::to_string(values.size());
    if (name == kPositional || !context_.state.unread.empty()) return context_.mark_like(vague->text);
    return context_.unknowns.mark({.line = context_.line,
                                   .what = fmt::format("${{#{}[@]}}", name),
                                   .variable = name,
                                   .source = context_.source,
                                   .is_list = true});
  }

  std::string length() {
    if (is_whole()) {
      take_given_items();
      return count_of(name_);
    }
    const Arguments values = lookup();
    const std::string text = values.empty() ? unset_text() : values.front().text;
    context_.spend(text.size());
    return is_plain_ascii(text) ? std::to_string(text.size()) : unknown(text);
  }

  Arguments subscripts() {
    const Variable variable = context_.read(name_);
    if (!part_.operation.empty() || variable.kind == Variable::Kind::table ||
        first_uncounted(variable.values) != nullptr)
      return {context_.any_words(unknown(joined(variable.values)))};
    Arguments indices;
    for (const Argument& value : variable.values) {
      context_.spend(value.text.size());
      indices.push_back(context_.word(std::to_string(indices.size())));
    }
    return indices;
  }

  Pieces pieces(Arguments values) {
    const std::string separators = subscript_ == "*" ? context_.separators() : " ";
    const std::string joint = Unknowns::any_in(separators) ? unknown(separators) : separators.substr(0, 1);
    if (part_.quoted && subscript_ == "*") return {{context_.word(joined(values, joint)), kind()}};
    Pieces all;
    for (Argument& value : values) {
      value.is_one_word |= !is_whole() && !part_.is_indirect;
      all.push_back({std::move(value), kind(), all.empty() ? std::nullopt : std::optional(joint)});
    }
    return all;
  }

  Pieces operand() {
    Pieces all = pieces_of(context_, part_.operand);
    for (Piece& piece : all) {
      if (piece.kind == Piece::Kind::literal) piece.kind = Piece::Kind::expanded;
    }
    if (part_.quoted && all.empty()) all.push_back({context_.word(""), kind()});
    return all;
  }

  /// ${X:-word} and its relatives. The environment is taken to hold nothing but what --env gives.
  Pieces with_default(Arguments values) {
    const bool needs_text = part_.operation.front() == ':';
    const std::string text = context_.unknowns.without_unset(
        joined(values, subscript_ == "*" && part_.quoted ? context_.separators().substr(0, 1) : " "));
    const bool is_missing = values.empty() || (needs_text && text.empty());
    const char sign = part_.operation.back();
    if (sign == '+') {
      if (is_missing) return is_whole() && values.empty() ? pieces({}) : Pieces{{context_.word(""), kind()}};
      if (needs_text ? context_.unknowns.is_surely_filled(text)
                     : std::ranges::any_of(values, &Argument::is_one_word))
        return operand();
      const std::string either =
          either_text(context_, expand_in_doubt(context_, part_.operand), "", text, "");
      return {{is_whole() ? context_.any_words(either) : context_.word(either), kind()}};
    }
    if (!is_missing) {
      if (Unknowns::any_in(text) && may_assign(part_.operand)) expand_in_doubt(context_, part_.operand);
      return pieces(std::move(values));
    }
    if (sign == '-') {
      Pieces fallback = operand();
      for (const Piece& piece : fallback) context_.unknowns.blame(piece.value.text, name_);
      return fallback;
    }
    // A script that demands a value is taken to be given one.
    Argument value = context_.word(sign == '?' ? context_.mark("$" + name_, name_, "nothing sets")
                                               : expand_text(context_, part_.operand));
    if (!is_name(name_) || is_whole()) return pieces({value});
    context_.assign(name_, std::move(value), false, subscript_);
    return pieces(lookup());
  }

  /// Gives the start and the count that ${X:offset:length} takes of `size`, or else sets `doubt`.
  std::pair<std::size_t, std::size_t> range_in(std::int64_t size, std::string& doubt) {
    const std::string offset = calculate(context_, expand_text(context_, part_.operand));
    const std::string length =
        part_.has_second ? calculate(context_, expand_text(context_, part_.second)) : std::to_string(size);
    if (!integer_in(offset) || !integer_in(length)) {
      doubt = unknown(offset + length);
      return {};
    }
    const std::int64_t start = std::stoll(offset) + (offset.starts_with('-') ? size : 0);
    if (start < 0 || start > size) return {};
    const std::int64_t end = std::stoll(length) + (length.starts_with('-') ? size : start);
    if (end < start || (is_whole() && length.starts_with('-'))) doubt = unknown("");
    return {start, std::clamp(end, start, size) - start};
  }

  Arguments slice(Arguments values) {
    const Variable::Kind held = context_.read(name_).kind;
    if (name_ == kPositional) values.insert(values.begin(), *context_.element("0"));
    std::string doubt = held != Variable::Kind::list && !values.empty() ? unknown(joined(values)) : "";
    if (const Argument* vague = first_uncounted(values)) doubt = unknown(vague->text);
    const auto [start, count] = range_in(std::ssize(values), doubt);
    if (!doubt.empty()) return {context_.any_words(doubt)};
    return {values.begin() + start, values.begin() + start + count};
  }

  void edit(Arguments& values) {
    const std::string& operation = part_.operation;
    const std::string pattern =
        operation == ":" ? "" : expand_in_doubt(context_, part_.operand, expand_pattern);
    const std::string replacement = operation == ":" ? "" : expand_in_doubt(context_, part_.second);
    for (Argument& value : values) {
      const std::size_t size = value.text.size();
      const std::size_t stars = operation.front() == '/' && pattern.find('*') != std::string::npos ? size : 1;
      std::optional<std::string> result;
      std::string doubt;
      if (operation == ":") {
        const auto [start, count] = range_in(std::ssize(value.text), doubt);
        if (doubt.empty() && is_plain_ascii(value.text)) result = value.text.substr(start, count);
      } else if (operation.front() == '^' || operation.front() == ',') {
        if (pattern.empty()) result = with_case(value.text, operation);
      } else {
        context_.spend(size * (size + replacement.size()));
        context_.spend(size * size * pattern.size());
        context_.spend(size * size * stars / 4);
        result = operation.front() == '/' ? with_replacement(value.text, pattern, replacement, operation)
                                          : without_affix(value.text, pattern, operation);
      }
      if (operation.front() == '/' && context_.state.options.ignores_case) result.reset();
      value.text =
          result && value.is_one_word ? *result : unknown(fmt::format("{}{}{}", value.text, pattern, doubt));
    }
  }

  Context& context_;
  const Part& part_;
  std::string name_;
  std::string subscript_;
};

/// A tilde expands at the start of a word, and after the sign of what looks like an assignment.
void add_unquoted(Context& context, const Word& word, const Part& part, Pieces& pieces) {
  const std::string& text = part.text;
  const std::size_t name = length_of_name(text);
  // After a colon it expands only in an assignment.
  if (const std::size_t colon = text.find(":~"); colon != std::string::npos)
    return pieces.push_back({context.word(text.substr(0, colon + 1) + context.mark(text.substr(colon + 1))),
                             Piece::Kind::quoted});
  const std::size_t tilde = name > 0 && text[name] == '=' ? name + 1 : 0;
  const std::size_t end = std::min(text.find('/', tilde), text.size());
  const std::string user = text[tilde] == '~' ? text.substr(tilde + 1, end - tilde - 1) : "";
  const bool ends_here = end < text.size() || (word.size() == 1 && !is_name(user));
  if (&part != word.data() || text[tilde] != '~' || !ends_here ||
      !(user.empty() || user == "+" || user == "-" || is_name(user)))
    return pieces.push_back({context.word(text), Piece::Kind::literal});
  const std::optional<Argument> home = user.empty() ? context.element("HOME") : std::nullopt;
  if (tilde > 0) pieces.push_back({context.word(text.substr(0, tilde)), Piece::Kind::literal});
  pieces.push_back({context.word(home ? home->text : context.mark("~" + user, user.empty() ? "HOME" : "")),
                    Piece::Kind::quoted});
  pieces.push_back({context.word(text.substr(end)), Piece::Kind::literal});
}

Pieces pieces_of(Context& context, const Word& word) {
  Pieces pieces;
  for (const Part& part : word) {
    context.line = part.line;
    context.spend(part.text.size());
    const Piece::Kind kind = part.quoted ? Piece::Kind::quoted : Piece::Kind::expanded;
    if (part.kind == Part::Kind::variable) {
      std::ranges::move(Parameter(context, part).expanded(), std::back_inserter(pieces));
    } else if (part.kind == Part::Kind::arithmetic) {
      const std::string number = calculate(context, expand_text(context, part.operand));
      pieces.push_back({context.word(number), Unknowns::any_in(number) ? Piece::Kind::quoted : kind});
    } else if (part.kind == Part::Kind::command && part.text.starts_with('$') != part.text.starts_with('`')) {
      std::string printed = context.substitute(part);
      printed.erase(printed.find_last_not_of('\n') + 1);
      pieces.push_back({context.word(std::move(printed)), kind});
    } else if (part.kind != Part::Kind::literal) {
      pieces.push_back({context.word(context.mark(part.text)), kind});
    } else if (part.quoted) {
      pieces.push_back({context.word(part.text), kind});
    } else {
      add_unquoted(context, word, part, pieces);
    }
  }
  return pieces;
}

bool has_braces(const Word& word) {
  return std::ranges::any_of(word, [](const Part& part) {
    return part.kind == Part::Kind::literal && !part.quoted && part.text.find('{') != std::string::npos;
  });
}

}  // namespace

Arguments expand_arguments(Context& context, std::span<const Word> words) {
  Arguments all;
  const auto add = [&](const Word& word) {
    add_fields(context, pieces_of(context, word), context.state.options.expands_globs, all);
  };
  for (const Word& word : words) {
    if (context.state.options.expands_braces && has_braces(word)) {
      std::ranges::for_each(expand_braces(context, word), add);
    } else {
      add(word);
    }
  }
  return all;
}

std::string expand_text(Context& context, const Word& word) {
  std::string all;
  for (const Piece& piece : pieces_of(context, word)) all += piece.joint.value_or("") + piece.value.text;
  return all;
}

std::string expand_in_doubt(Context& context, const Word& word,
                            std::string (*expand)(Context&, const Word&)) {
  if (!may_assign(word)) return expand(context, word);
  State before = context.saved();
  std::string text = expand(context, word);
  merge(context, std::move(before), context.mark("whether this word's assignment lasts"));
  return text;
}

std::string expand_pattern(Context& context, const Word& word) {
  std::string all;
  for (const Piece& piece : pieces_of(context, word)) {
    for (const char c : piece.joint.value_or("") + piece.value.text) {
      if (piece.kind == Piece::Kind::quoted &&
          std::string_view("*?[]\\(-!^").find(c) != std::string_view::npos)
        all += '\\';
      all += c;
    }
  }
  return all;
}

}  // namespace sim::shell
