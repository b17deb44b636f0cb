#include "scenarios/frameworks/common/shell/word_reader.h"

#include <algorithm>

#include <fmt/format.h>

namespace sim::shell {
namespace {

constexpr int kDeepestNesting = 64;
constexpr int kMostParts = 200'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

void append(Word& word, const Word& more) { word.insert(word.end(), more.begin(), more.end()); }

}  // namespace

std::size_t length_of_name(std::string_view text) {
  const auto is_in_name = [](char c) {
    return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return text.empty() || is_digit(text.front())
             ? 0
             : std::find_if_not(text.begin(), text.end(), is_in_name) - text.begin();
}

WordReader::Nested::Nested(WordReader& reader) : reader_(reader) {
  if (++reader.depth_ > kDeepestNesting)
    reader.fail(fmt::format("this is nested more than {} deep", kDeepestNesting));
  if (++reader.parts_ > kMostParts) reader.fail("this is too long for a launch script");
}

void WordReader::advance(std::size_t count) {
  const std::string_view passed = rest_.substr(0, count);
  line_ += static_cast<int>(std::count(passed.begin(), passed.end(), '\n'));
  rest_.remove_prefix(passed.size());
}

bool WordReader::take(std::string_view text) {
  const bool is_here = rest_.starts_with(text);
  if (is_here) advance(text.size());
  return is_here;
}

void WordReader::skip_blanks() {
  while (take(" ") || take("\t") || take("\\\n")) {
  }
  if (rest_.starts_with('#')) advance(rest_.find('\n'));
}

void WordReader::fail(const std::string& message, int line) const {
  throw InvalidInput({source_, line > 0 ? line : line_, 1}, "", message);
}

void WordReader::add_literal(Word& word, std::string_view text, bool quoted) const {
  if (word.empty() || word.back().kind != Part::Kind::literal || word.back().quoted != quoted) {
    if (++parts_ > kMostParts) fail("this is too long for a launch script");
    word.push_back({.quoted = quoted, .line = line_});
  }
  word.back().text += text;
}

void WordReader::read_escape(Word& word, bool quoted, bool in_document) {
  if (take("\\\n") || (rest_.size() == 1 && take("\\"))) return;
  const std::size_t after_spaces = rest_.find_first_not_of(" \t", 1);
  if (!quoted && after_spaces > 1 && after_spaces != std::string_view::npos && rest_[after_spaces] == '\n') {
    // Bash would end the command here. Nobody means that, and pasted scripts often have it.
    mended_lines_.insert(line_);
    advance(after_spaces + 1);
    return;
  }
  const std::string_view special = in_document ? "$`\\" : "$`\\\"";
  advance(!quoted || special.find(rest_[1]) != std::string_view::npos ? 1 : 0);
  add_literal(word, rest_.substr(0, 1), true);
  advance(1);
}

void WordReader::read_quotes(Word& word) {
  const int opened = line_;
  const char quote = rest_.front();
  advance(1);
  if (quote == '"') {
    const Word inner = read_until("\"", true);
    append(word, inner);
    if (inner.empty()) add_literal(word, "", true);
  } else {
    const std::string_view inner = rest_.substr(0, rest_.find(quote));
    add_literal(word, inner, true);
    advance(inner.size());
  }
  if (!take({&quote, 1})) fail(fmt::format("this {} is never closed", quote), opened);
}

void WordReader::read_backticks(Word& word, bool quoted) {
  const int opened = line_;
  const std::string_view escaped = quoted ? "$`\\\"" : "$`\\";
  std::string inner;
  for (advance(1); !take("`"); advance(1)) {
    if (rest_.empty()) fail("this ` is never closed", opened);
    if (rest_.size() > 1 && rest_[0] == '\\' && escaped.find(rest_[1]) != std::string_view::npos) advance(1);
    inner += rest_.front();
  }
  Part part{.kind = Part::Kind::uninterpreted,
            .quoted = quoted,
            .line = opened,
            .text = fmt::format("`{}`", inner)};
  WordReader reader(source_, inner, opened);
  reader.depth_ = depth_;
  reader.parts_ = parts_;
  try {
    part.commands = std::make_shared<Commands>(parse_commands(reader));
    if (reader.rest_.empty()) part.kind = Part::Kind::command;
  } catch (const InvalidInput&) {
    // Bash goes on too, so scripts abuse backticks for comments.
    part.commands = nullptr;
  }
  parts_ = reader.parts_;
  word.push_back(std::move(part));
}

/// Reads $'...'. An escape that gives a character by its number is not interpreted.
void WordReader::read_ansi_quotes(Word& word) {
  constexpr std::string_view kEscapes = "nt\\'\"";
  constexpr std::string_view kMeanings = "\n\t\\'\"";
  const int opened = line_;
  std::string text;
  bool is_plain = true;
  for (; !take("'"); advance(1)) {
    const bool is_escape = take("\\");
    if (rest_.empty()) fail("this ' is never closed", opened);
    const std::size_t known = is_escape ? kEscapes.find(rest_.front()) : std::string_view::npos;
    is_plain &= !is_escape || known != std::string_view::npos;
    text += known != std::string_view::npos ? kMeanings[known] : rest_.front();
  }
  if (is_plain) return add_literal(word, text, true);
  word.push_back({.kind = Part::Kind::uninterpreted, .quoted = true, .line = opened, .text = "$'...'"});
}

/// Reads up to one of `ends` that stands outside every pair of `opener` and `closer`.
Word WordReader::read_nested(char opener, char closer, std::string_view ends) {
  const std::string pair{opener, closer};
  Word word;
  for (int depth = 0;;) {
    append(word, read_until(depth > 0 ? pair : pair + std::string(ends), false));
    if (rest_.empty() || (depth == 0 && rest_.front() != opener)) return word;
    depth += rest_.front() == opener ? 1 : -1;
    add_literal(word, rest_.substr(0, 1), false);
    advance(1);
  }
}

Word WordReader::pattern_word() { return read_nested('(', ')', " \t\n&"); }

Word WordReader::subscript() {
  const int opened = line_;
  Word word = read_nested('[', ']', "");
  if (!take("]")) fail("this [ is never closed", opened);
  return word;
}

Word WordReader::arithmetic() {
  const int opened = line_;
  Word expression = read_nested('(', ')', "");
  if (!take("))")) fail("this (( is never closed", opened);
  // No tilde is expanded in it.
  for (Part& part : expression) part.quoted = true;
  return expression;
}

Part WordReader::substitution(std::string_view opener, bool quoted) {
  constexpr std::size_t kLongestShown = 200;
  const std::string_view start = rest_;
  Part part{.kind = Part::Kind::command, .quoted = quoted, .line = line_};
  part.commands = std::make_shared<Commands>(parse_commands(*this));
  if (!take(")")) fail("this ( is never closed", part.line);
  const std::string_view written = start.substr(0, start.size() - rest_.size());
  part.text = fmt::format("{}{}", opener, written.substr(0, kLongestShown));
  return part;
}

void WordReader::read_operands(Part& part) {
  if (part.operation.empty() || std::string_view("-=?+").find(part.operation.back()) == std::string::npos) {
    // Quotes round the whole expansion do not quote a pattern.
    const std::string separator =
        part.operation.starts_with('/') || part.operation == ":" ? part.operation.substr(0, 1) : "}";
    if (part.operation == "//" && take("/")) add_literal(part.operand, "/", true);
    append(part.operand, read_until(separator + '}', false));
    part.has_second = separator != "}" && take(separator);
    if (part.has_second) part.second = read_until("}", false);
    return;
  }
  // Inside double quotes, more of them are dropped and single ones are text.
  append(part.operand, read_until(part.quoted ? "}\"" : "}", part.quoted));
  while (rest_.starts_with('"')) {
    read_quotes(part.operand);
    append(part.operand, read_until("}\"", true));
  }
}

Part WordReader::read_braces(bool quoted) {
  Part part{.kind = Part::Kind::variable, .quoted = quoted, .line = line_, .is_braced = true};
  if (!rest_.starts_with("#}") && take("#")) part.operation = "length";
  part.is_indirect = !rest_.starts_with("!}") && take("!");
  std::size_t length = length_of_name(rest_);
  if (length == 0)
    length = std::max<std::size_t>(1, std::find_if_not(rest_.begin(), rest_.end(), is_digit) - rest_.begin());
  part.text = rest_.substr(0, length);
  advance(length);
  part.is_indexed = take("[");
  if (part.is_indexed) part.index = subscript();
  for (const std::string_view operation : {":-", ":=", ":?", ":+", "-", "=",  "?", "+",  "##", "#", "%%",
                                           "%",  "//", "/#", "/%", "/", "^^", "^", ",,", ",",  ":"}) {
    if (part.operation.empty() && take(operation)) part.operation = operation;
  }
  read_operands(part);
  if (!take("}")) fail("this ${ is never closed", part.line);
  if (part.operand.empty() || (!part.operation.empty() && part.operation != "length")) return part;
  return {.kind = Part::Kind::uninterpreted,
          .quoted = quoted && !part.is_indexed && is_name(part.text) && !part.is_indirect,
          .line = part.line,
          .text = fmt::format("${{{}...}}", part.text)};
}

void WordReader::read_dollar(Word& word, bool quoted) {
  const int line = line_;
  advance(1);
  if (take("((")) {
    word.push_back({.kind = Part::Kind::arithmetic, .quoted = quoted, .line = line, .operand = arithmetic()});
  } else if (take("[")) {
    word.push_back({.kind = Part::Kind::arithmetic, .quoted = quoted, .line = line, .operand = subscript()});
  } else if (take("(")) {
    word.push_back(substitution("$(", quoted));
  } else if (take("{")) {
    word.push_back(read_braces(quoted));
  } else if (const std::size_t name = length_of_name(rest_);
             name > 0 || rest_.substr(0, 1).find_first_of("0123456789@*#?$!-") == 0) {
    word.push_back({.kind = Part::Kind::variable,
                    .quoted = quoted,
                    .line = line,
                    .text = std::string(rest_.substr(0, std::max<std::size_t>(name, 1)))});
    advance(word.back().text.size());
  } else if (!quoted && take("'")) {
    read_ansi_quotes(word);
  } else if (quoted || !rest_.starts_with('"')) {
    add_literal(word, "$", quoted);
  }
}

Word WordReader::read_until(std::string_view ends, bool quoted) {
  const Nested nested(*this);
  Word word;
  while (!rest_.empty() && ends.find(rest_.front()) == std::string_view::npos) {
    const char c = rest_.front();
    if (quoted && ends.starts_with('}') && take("\\}")) {
      add_literal(word, "}", true);
    } else if (c == '\\') {
      read_escape(word, quoted, ends.empty());
    } else if (c == '$') {
      read_dollar(word, quoted);
    } else if (c == '`') {
      read_backticks(word, quoted);
    } else if (!quoted && (c == '"' || c == '\'')) {
      read_quotes(word);
    } else {
      add_literal(word, {&c, 1}, quoted);
      advance(1);
    }
  }
  return word;
}

}  // namespace sim::shell
