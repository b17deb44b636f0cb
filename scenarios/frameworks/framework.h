#pragma once

#include "sim/base/text.h"

namespace sim {

enum class Framework : std::uint8_t { none, verl, nemo_rl, areal, realhf };
constexpr auto names_of(Framework /*tag*/) {
  return std::to_array<std::string_view>({"none", "verl", "nemo-rl", "areal", "realhf"});
}

}  // namespace sim
