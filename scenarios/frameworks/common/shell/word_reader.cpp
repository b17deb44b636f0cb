#include "scenarios/frameworks/common/shell/word_reader.h"

#include <algorithm>

#include <fmt/format.h>

namespace sim::shell {
namespace {

constexpr int kDeepest = 64;
constexpr int kMostParts = 200'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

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
  if (++reader.depth_ > kDeepest) reader.fail(fmt::format("this is nested more than {} deep", kDeepest));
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

void WordReader::read_escape(Word& word, bool quoted) {
  if (take("\\\n")) return;
  const std::size_t after_spaces = rest_.find_first_not_of(" \t", 1);
  if (!quoted && after_spaces > 1 && after_spaces != std::string_view::npos && rest_[after_spaces] == '\n') {
    // Bash would end the command here. Nobody means that, and pasted scripts often have it.
    advance(after_spaces + 1);
    return;
  }
  const bool escapes =
      rest_.size() > 1 && (!quoted || std::string_view("$`\"\\").find(rest_[1]) != std::string_view::npos);
  advance(escapes ? 1 : 0);
  add_literal(word, rest_.substr(0, 1), true);
  advance(1);
}

void WordReader::read_quotes(Word& word) {
  const int opened = line_;
  const char quote = rest_.front();
  advance(1);
  if (quote == '"') {
    const Word inner = read_until("\"", true);
    word.insert(word.end(), inner.begin(), inner.end());
    if (inner.empty()) add_literal(word, "", true);
  } else {
    const std::string_view inner = rest_.substr(0, rest_.find(quote));
    if (quote == '`') {
      word.push_back({.kind = Part::Kind::command, .line = line_, .text = fmt::format("`{}`", inner)});
    } else {
      add_literal(word, inner, true);
    }
    advance(inner.size());
  }
  if (!take({&quote, 1})) fail(fmt::format("this {} is never closed", quote), opened);
}

/// From an opening parenthesis to after its match.
std::size_t WordReader::length_of_parentheses() const {
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < rest_.size(); ++i) {
    const char c = rest_[i];
    if (c == '\\' && quote != '\'') {
      ++i;
    } else if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '(') {
      ++depth;
    } else if (c == ')' && --depth == 0) {
      return i + 1;
    }
  }
  fail("this ( is never closed");
}

Word WordReader::arithmetic() {
  const int opened = line_;
  Word expression;
  for (int depth = 0; depth > 0 || !take("))");) {
    const Word piece = read_until("()\"", true);
    expression.insert(expression.end(), piece.begin(), piece.end());
    if (rest_.empty() || (depth == 0 && rest_.front() == ')' && !rest_.starts_with("))")))
      fail("this (( is never closed", opened);
    if (take("\"") || (depth == 0 && rest_.starts_with("))"))) continue;
    depth += rest_.front() == '(' ? 1 : -1;
    add_literal(expression, rest_.substr(0, 1), true);
    advance(1);
  }
  return expression;
}

Part WordReader::read_braces(bool quoted) {
  Part part{.kind = Part::Kind::variable, .quoted = quoted, .line = line_};
  if (!rest_.starts_with("#}") && take("#")) part.operation = "length";
  if (take("!")) part.operation = "!";
  std::size_t length = length_of_name(rest_);
  if (length == 0)
    length = std::max<std::size_t>(1, std::find_if_not(rest_.begin(), rest_.end(), is_digit) - rest_.begin());
  part.text = rest_.substr(0, length);
  advance(length);
  if (take("[")) {
    part.is_indexed = true;
    part.index = read_until("]", false);
    advance(1);
  }
  for (const std::string_view operation :
       {":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%", "//", "/", "^^", ",,", ":"}) {
    if (part.operation.empty() && take(operation)) part.operation = operation;
  }
  // Inside double quotes, more of them are dropped and single ones are text.
  do {
    const Word piece = read_until(quoted ? "}\"" : "}", quoted);
    part.operand.insert(part.operand.end(), piece.begin(), piece.end());
  } while (take("\""));
  if (!take("}")) fail("this ${ is never closed", part.line);
  return part;
}

void WordReader::read_dollar(Word& word, bool quoted) {
  const int line = line_;
  advance(1);
  if (take("((")) {
    word.push_back({.kind = Part::Kind::arithmetic, .line = line, .operand = arithmetic()});
  } else if (take("[")) {
    word.push_back({.kind = Part::Kind::arithmetic, .line = line, .operand = read_until("]", true)});
    advance(1);
  } else if (rest_.starts_with('(')) {
    const std::size_t length = length_of_parentheses();
    word.push_back(
        {.kind = Part::Kind::command, .line = line, .text = fmt::format("${}", rest_.substr(0, length))});
    advance(length);
  } else if (take("{")) {
    word.push_back(read_braces(quoted));
  } else if (const std::size_t name = length_of_name(rest_);
             name > 0 || rest_.substr(0, 1).find_first_of("0123456789@*#?$!") == 0) {
    word.push_back({.kind = Part::Kind::variable,
                    .quoted = quoted,
                    .line = line,
                    .text = std::string(rest_.substr(0, std::max<std::size_t>(name, 1)))});
    advance(word.back().text.size());
  } else if (quoted || (!rest_.starts_with('\'') && !rest_.starts_with('"'))) {
    add_literal(word, "$", quoted);
  }
}

Word WordReader::read_until(std::string_view ends, bool quoted) {
  const Nested nested(*this);
  Word word;
  while (!rest_.empty() && ends.find(rest_.front()) == std::string_view::npos) {
    const char c = rest_.front();
    if (c == '\\') {
      read_escape(word, quoted);
    } else if (c == '$') {
      read_dollar(word, quoted);
    } else if (c == '`' || (!quoted && (c == '"' || c == '\''))) {
      read_quotes(word);
    } else {
      add_literal(word, {&c, 1}, quoted);
      advance(1);
    }
  }
  return word;
}

}  // namespace sim::shell
