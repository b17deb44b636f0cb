// How large a document may be, in any format.
#pragma once

#include <fmt/format.h>

#include "sim/base/document/diagnostics.h"

namespace sim {

inline constexpr std::size_t kDeepestNesting = 64;
inline constexpr std::size_t kMostValues = 4'000'000;

inline InvalidInput too_deep(Position position) {
  return {std::move(position), "", fmt::format("nested deeper than the limit of {} levels", kDeepestNesting)};
}

inline InvalidInput too_many_values(Position position) {
  return {std::move(position), "",
          fmt::format("the document passes the limit of {} keys and values", kMostValues)};
}

}  // namespace sim
