#include "scenarios/lengths_file.h"

#include <algorithm>
#include <array>
#include <limits>

#include "models/workload/workload.h"
#include "sim/base/csv.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

bool is_numeric(const std::string& cell) {
  return cell.find_first_of("0123456789") != std::string::npos &&
         cell.find_first_not_of("0123456789+-.,_'eEkK ") == std::string::npos;
}

std::vector<CsvRow> rows_of(const std::shared_ptr<const Source>& source) {
  std::vector<CsvRow> rows;
  CsvReader reader(source->text);
  try {
    while (std::optional<CsvRow> row = reader.next()) {
      for (std::string& cell : row->cells) cell = std::string(trim(cell));
      // Spreadsheets pad short rows with separators.
      while (row->cells.back().empty()) row->cells.pop_back();
      rows.push_back(*std::move(row));
      if (rows.size() > kMostObservedLengths) {
        throw BadValue("{} has more than {} rows; a random sample of them will do", source->name,
                       kMostObservedLengths);
      }
    }
  } catch (const UnclosedQuote& problem) {
    throw InvalidInput({source, problem.line(), 1}, "", problem.what());
  }
  return rows;
}

std::string header_form(std::string_view name) {
  std::string form = lower_case(trim(name));
  std::replace(form.begin(), form.end(), ' ', '_');
  return form;
}

/// The index of the first cell that is headed `wanted`, or else the number of cells.
std::size_t column_named(const CsvRow& row, const std::string& wanted) {
  const auto is_wanted = [&](const std::string& cell) { return header_form(cell) == wanted; };
  return std::find_if(row.cells.begin(), row.cells.end(), is_wanted) - row.cells.begin();
}

/// Spreadsheets put such a row under a table.
bool names_a_summary(const std::string& cell) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"total", "totals", "grand_total", "subtotal", "sum", "mean", "average",
                                       "avg", "median", "min", "max", "count"});
  return std::count(kWords.begin(), kWords.end(), header_form(cell.substr(0, cell.find(':')))) > 0;
}

/// A row that starts with # is data only if it lies under the header and has a number in the wanted column,
/// as that of a Markdown prompt does.
void drop_comments(std::vector<CsvRow>& rows, const std::string& wanted) {
  const auto header = std::find_if(rows.begin(), rows.end(), [&](const CsvRow& row) {
    return !row.may_be_comment && column_named(row, wanted) < row.cells.size();
  });
  const int header_line = header == rows.end() ? std::numeric_limits<int>::max() : header->line;
  const std::size_t index = header == rows.end() ? 0 : column_named(*header, wanted);
  const std::size_t width = header == rows.end() ? 0 : header->cells.size();
  std::erase_if(rows, [&](const CsvRow& row) {
    const bool fits = row.line > header_line && index < row.cells.size() && row.cells.size() <= width;
    return row.may_be_comment && !(fits && is_numeric(row.cells[index]));
  });
}

}  // namespace

std::vector<int> parse_lengths(const std::shared_ptr<const Source>& source,
                               const std::optional<std::string>& column, const std::string& usual_column) {
  const std::string wanted = header_form(column.value_or(usual_column));
  std::vector<CsvRow> rows = rows_of(source);
  drop_comments(rows, wanted);
  const auto refuse = [&](const CsvRow& row, std::string message) {
    return InvalidInput({source, row.line, 1}, "", std::move(message));
  };
  const auto has_number = [](const CsvRow& row) {
    return std::any_of(row.cells.begin(), row.cells.end(), is_numeric);
  };
  auto data = std::find_if(rows.begin(), rows.end(), has_number);
  if (data == rows.end())
    throw InvalidInput({source}, "", "there are no lengths here; write one whole number a line");

  std::size_t index = 0;
  std::size_t width = 1;
  const auto is_wanted = [&](const std::string& cell) { return header_form(cell) == wanted; };
  const auto header = std::find_if(rows.begin(), rows.end(), [&](const CsvRow& row) {
    return std::any_of(row.cells.begin(), row.cells.end(), is_wanted);
  });
  if (header != rows.end()) {
    if (std::count_if(header->cells.begin(), header->cells.end(), is_wanted) > 1)
      throw refuse(*header, "two columns are named " + wanted);
    index = column_named(*header, wanted);
    width = header->cells.size();
    data = header + 1;
  } else if (column || (data != rows.begin() && data->cells.size() > 1 && (data - 1)->cells.size() > 1)) {
    if (data == rows.begin()) throw refuse(*data, "there is no header line to find the column in; add one");
    throw refuse(*(data - 1), fmt::format("no column is named {}; set `column` to {}", in_quotes(wanted),
                                          one_of((data - 1)->cells)));
  }

  std::vector<int> lengths;
  for (; data != rows.end(); ++data) {
    if (data->cells.size() > width) {
      throw refuse(
          *data,
          "this row has more cells than the header; write numbers without commas, and name each column");
    }
    try {
      if (names_a_summary(data->cells.front()))
        throw BadValue("this row sums up the others and is no length; remove it");
      if (index >= data->cells.size()) throw BadValue("this row has no {}", wanted);
      const std::string& cell = data->cells[index];
      if (const std::size_t point = cell.find('.');
          point != std::string::npos && cell.size() - point == 4 && all_digits(cell.substr(point + 1))) {
        throw BadValue(
            "the point in {} could be a decimal point or a thousands separator; write a plain whole number",
            in_quotes(cell));
      }
      const std::int64_t length = parse_count(cell);
      if (length < 1 || length > kLongestLength)
        throw BadValue("a length runs from 1 to {}, not {}", kLongestLength, length);
      lengths.push_back(static_cast<int>(length));
    } catch (const BadValue& problem) {
      throw refuse(*data, problem.what());
    }
  }
  if (lengths.empty()) throw InvalidInput({source}, "", "there are no lengths under the header");
  return lengths;
}

}  // namespace sim
