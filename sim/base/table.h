// The CSV form in which presets and constants are kept.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace sim {

/// A row's cells by column name.
using TableRow = std::map<std::string, std::string, std::less<>>;

/// The trimmed cells of one line. A cell in double quotes may hold the separator.
std::vector<std::string> split_cells(std::string_view line, char separator);
/// The rows under the header line. Blank lines and those that start with # are passed over.
std::vector<TableRow> read_table(std::string_view csv);

}  // namespace sim
