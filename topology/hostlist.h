// Slurm's hostlist syntax: "gpu[01-04,07],login".
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sim {

/// The names in `hostlist`, in order. Throws BadValue.
std::vector<std::string> expand_hostlist(std::string_view hostlist);

/// The trimmed items between the commas that are outside brackets.
std::vector<std::string_view> split_outside_brackets(std::string_view text);
/// "3-7" or "5", as its first and last number. Throws BadValue.
std::pair<int, int> parse_index_range(std::string_view text);

}  // namespace sim
