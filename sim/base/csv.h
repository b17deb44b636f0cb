// Reads and writes CSV as in RFC 4180, and as people and spreadsheets save it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/base/text.h"

namespace sim {

/// A quoted cell has no proper end, so the rows after it cannot be told apart.
class UnclosedQuote : public BadValue {
 public:
  explicit UnclosedQuote(int line);
  int line() const { return line_; }

 private:
  int line_;
};

struct CsvRow {
  int line = 0;  ///< The line on which the row starts, counted from 1.
  std::vector<std::string> cells;
  /// The row starts with an unquoted #. Below the first row that may be data, so the caller decides.
  bool may_be_comment = false;
};

/// Hands out the rows of a text one by one. It passes over blank rows, and # comments above the first row.
/// A cell in double quotes may hold separators, line breaks and doubled quotes.
class CsvReader {
 public:
  /// Any of `separators` ends a cell. The reader refers to both arguments.
  CsvReader(std::string_view text, std::string_view separators) : rest_(text), separators_(separators) {}
  /// The separator is a tab, a semicolon or a comma: the one that runs furthest up from the end of the text.
  explicit CsvReader(std::string_view text) : CsvReader(text, separator_of(text)) {}

  /// Returns nothing after the last row. Throws UnclosedQuote.
  std::optional<CsvRow> next();

 private:
  static std::string_view separator_of(std::string_view text);

  std::string_view take(std::size_t count);
  bool ends_cell(std::size_t offset) const;
  std::string_view take_unquoted();
  std::string take_cell();
  CsvRow take_row();

  std::string_view rest_;
  std::string_view separators_;
  std::string separators_in_row_;
  int line_ = 1;
  bool is_above_first_row_ = true;
};

/// Builds a text of comma-separated rows, cell by cell.
class CsvWriter {
 public:
  /// The cell is quoted if it must be. An apostrophe keeps a spreadsheet from taking it for a formula.
  void cell(std::string_view text);
  void cell(std::int64_t number);
  void end_row();
  void row(std::span<const std::string> cells);

  std::string finish() && { return std::move(text_); }

 private:
  void start_cell();

  std::string text_;
  bool is_in_row_ = false;
};

/// The rows that a CsvWriter wrote, even if a spreadsheet saved them again. Other separators are not
/// read, since their files may have decimal commas. Throws UnclosedQuote.
std::vector<std::vector<std::string>> read_csv(std::string_view text);

/// A row's cells by column name.
using TableRow = std::map<std::string, std::string, std::less<>>;

/// The rows under the header of a table of presets or constants, with their cells trimmed. Any row that
/// starts with # is a comment. Throws BadValue.
std::vector<TableRow> read_table(std::string_view csv);

}  // namespace sim
