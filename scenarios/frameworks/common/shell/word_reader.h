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
  const std::set<int>& mended_lines() const { return mended_lines_; }
  void advance(std::size_t count);
  bool take(std::string_view text);
  /// Spaces, continued lines and a comment, but no line end.
  void skip_blanks();
  [[noreturn]] void fail(const std::string& message, int line = 0) const;

  /// Up to a blank or an operator. Empty if there is none here.
  Word word() { return read_until(" \t\n;&|()<>", false); }
  /// Reads the right of a comparison in [[ ]], where parentheses and what they hold belong to the word.
  Word pattern_word();
  /// Reads from after [ to after the matching ].
  Word subscript();
  /// From after (( to after the matching )).
  Word arithmetic();
  /// Reads from after ( to after the matching ). `opener` is what stood before it.
  Part substitution(std::string_view opener, bool quoted);
  /// Reads all that is left as the body of a here-document.
  Word document() { return read_until("", true); }

 private:
  Word read_until(std::string_view ends, bool quoted);
  Word read_nested(char opener, char closer, std::string_view ends);
  void add_literal(Word& word, std::string_view text, bool quoted) const;
  void read_escape(Word& word, bool quoted, bool in_document);
  void read_quotes(Word& word);
  void read_backticks(Word& word, bool quoted);
  void read_ansi_quotes(Word& word);
  void read_dollar(Word& word, bool quoted);
  Part read_braces(bool quoted);
  void read_operands(Part& part);

  std::shared_ptr<const Source> source_;
  std::string_view rest_;
  int line_;
  int depth_ = 0;
  mutable int parts_ = 0;
  std::set<int> mended_lines_;
};

/// Reads commands up to the end, or to a ) that none of them opened.
Commands parse_commands(WordReader& reader);

/// Of the variable name that `text` begins with; 0 if it begins with none.
std::size_t length_of_name(std::string_view text);
inline bool is_name(std::string_view text) { return !text.empty() && length_of_name(text) == text.size(); }

}  // namespace sim::shell
