// These read Slurm's hostlist syntax, as in "gpu[01-04,07],login".
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sim {

/// Returns the names in `hostlist`, in order. Throws BadValue.
std::vector<std::string> expand_hostlist(std::string_view hostlist);

/// Splits `text` at the commas that are outside brackets, and trims each item.
std::vector<std::string_view> split_outside_brackets(std::string_view text);
/// Reads "3-7" or "5" as its first and last number. Throws BadValue.
std::pair<int, int> parse_index_range(std::string_view text);

}  // namespace sim
