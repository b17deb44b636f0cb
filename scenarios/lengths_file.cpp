#include "scenarios/lengths_file.h"

#include <algorithm>
#include <array>

#include "models/workload/workload.h"
#include "sim/base/quantity_text.h"
#include "sim/base/table.h"
#include "sim/base/text.h"

namespace sim {
namespace {

struct Row {
  int line = 0;
  std::vector<std::string> cells;
};

bool is_numeric(const std::string& cell) {
  return cell.find_first_of("0123456789") != std::string::npos &&
         cell.find_first_not_of("0123456789+-.,_'eEkK ") == std::string::npos;
}

/// The last line is data, so its separator is the table's.
char separator_of(std::string_view text) {
  const std::string_view last = trim(text).substr(trim(text).rfind('\n') + 1);
  for (const char separator : {'\t', ';'}) {
    if (last.find(separator) != std::string_view::npos) return separator;
  }
  return ',';
}

std::vector<Row> rows_of(const Source& source) {
  const char separator = separator_of(source.text);
  std::vector<Row> rows;
  int number = 0;
  for (const std::string_view line : split(source.text, '\n')) {
    ++number;
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    std::vector<std::string> cells = split_cells(line, separator);
    // Spreadsheets pad short rows with separators.
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (!cells.empty()) rows.push_back({number, std::move(cells)});
    if (rows.size() > kMostObservedLengths) {
      throw BadValue("{} has more than {} rows; a random sample of them will do", source.name,
                     kMostObservedLengths);
    }
  }
  return rows;
}

std::string header_form(std::string_view name) {
  std::string form = lower_case(trim(name));
  std::replace(form.begin(), form.end(), ' ', '_');
  return form;
}

/// As a spreadsheet puts it under a table.
bool names_a_summary(const std::string& cell) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"total", "totals", "grand_total", "subtotal", "sum", "mean", "average",
                                       "avg", "median", "min", "max", "count"});
  return std::count(kWords.begin(), kWords.end(), header_form(cell.substr(0, cell.find(':')))) > 0;
}

}  // namespace

std::vector<int> parse_lengths(const std::shared_ptr<const Source>& source,
                               const std::optional<std::string>& column, const std::string& usual_column) {
  const std::vector<Row> rows = rows_of(*source);
  const auto refuse = [&](const Row& row, std::string message) {
    return InvalidInput({source, row.line, 1}, "", std::move(message));
  };
  const auto has_number = [](const Row& row) {
    return std::any_of(row.cells.begin(), row.cells.end(), is_numeric);
  };
  auto data = std::find_if(rows.begin(), rows.end(), has_number);
  if (data == rows.end())
    throw InvalidInput({source}, "", "there are no lengths here; write one whole number a line");

  std::size_t index = 0;
  std::size_t width = 1;
  const std::string wanted = header_form(column.value_or(usual_column));
  const auto is_wanted = [&](const std::string& cell) { return header_form(cell) == wanted; };
  const auto header = std::find_if(rows.begin(), rows.end(), [&](const Row& row) {
    return std::any_of(row.cells.begin(), row.cells.end(), is_wanted);
  });
  if (header != rows.end()) {
    if (std::count_if(header->cells.begin(), header->cells.end(), is_wanted) > 1)
      throw refuse(*header, "two columns are named " + wanted);
    index = std::find_if(header->cells.begin(), header->cells.end(), is_wanted) - header->cells.begin();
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
