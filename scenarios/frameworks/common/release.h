#pragma once

#include <array>
#include <string_view>

namespace sim {

/// A release of some software, such as {0, 6, 1}. A later one compares greater.
using Release = std::array<int, 3>;

/// Reads "0.6", "0.6.1" or "v0.6.1". Throws BadValue.
Release parse_release(std::string_view text);

}  // namespace sim
