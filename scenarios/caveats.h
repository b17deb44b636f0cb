// A scenario's caveats, as an answer repeats them.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace sim {

/// Gives a line for each caveat. Those that read "not modelled: ..." may be many and short, so they share
/// one.
std::vector<std::string> caveat_lines(std::span<const std::string> caveats);

inline constexpr std::string_view kNotModelled = "not modelled";

}  // namespace sim
