// Names from a scenario stay text wherever they are written.
#pragma once

#include <string>
#include <vector>

namespace sim {

/// In quotes. It is also safe inside an HTML script element.
std::string json_string(std::string_view text);

/// Quoted if it must be. Text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string csv_cell(std::string_view text);
/// The rows of cells that csv_cell wrote, or that a spreadsheet saved again.
std::vector<std::vector<std::string>> parse_csv(std::string_view text);

/// Whether all of `text` is one finite decimal number.
bool is_number(std::string_view text);

}  // namespace sim
