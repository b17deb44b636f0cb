#pragma once

#include "scenarios/frameworks/common/shell/syntax.h"

namespace sim::shell {

/// A cursor in a script that reads words, with their quoting and expansions. It throws InvalidInput.
class WordReader {
 public:
  WordReader(std::shared_ptr<const Source> source, std::string_view text, int first_line)
      : source_(std::move(source)), rest_(text), line_(first_line) {}

  /// Counts one level of nesting while it lives.
  class Nested {
   public:
    explicit Nested(WordReader& reader);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --reader_.depth_; }

   private:
    WordReader& reader_;
  };

  std::string_view rest() const { return rest_; }
  int line() const { return line_; }
  void advance(std::size_t count);
  bool take(std::string_view text);
  /// Spaces, continued lines and a comment, but no line end.
  void skip_blanks();
  [[noreturn]] void fail(const std::string& message, int line = 0) const;

  /// Up to a blank or an operator. Empty if there is none here.
  Word word() { return read_until(" \t\n;&|()<>", false); }
  /// Inside [[ ]], where only blanks end a word.
  Word test_word() { return read_until(" \t\n", false); }
  /// From after (( to after the matching )).
  Word arithmetic();

 private:
  Word read_until(std::string_view ends, bool quoted);
  void add_literal(Word& word, std::string_view text, bool quoted) const;
  void read_escape(Word& word, bool quoted);
  void read_quotes(Word& word);
  void read_dollar(Word& word, bool quoted);
  Part read_braces(bool quoted);
  std::size_t length_of_parentheses() const;

  std::shared_ptr<const Source> source_;
  std::string_view rest_;
  int line_;
  int depth_ = 0;
  mutable int parts_ = 0;
};

/// Of the variable name that `text` begins with; 0 if it begins with none.
std::size_t length_of_name(std::string_view text);

}  // namespace sim::shell
