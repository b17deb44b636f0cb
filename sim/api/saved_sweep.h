// Sweeps as commands read them.
#pragma once

#include "analysis/sweep_table.h"
#include "sim/api/input.h"

namespace sim::api {

/// This leaves a kilobyte for each point of the largest sweep.
inline constexpr std::size_t kLargestSweepCsv = std::size_t{1} << 30;

/// Reads a .csv or .h5 file of a sweep. `bytes` were read from `input`. Throws BadValue.
SweepTable open_sweep(const Input& input, std::string bytes);
inline SweepTable open_sweep(const Input& input) {
  return open_sweep(input, input.read_bytes(kLargestSweepCsv));
}

/// Gives what `sim sweep --json` prints. The first `paths` columns are the varied ones; without that count,
/// their names tell.
Node sweep_json(const SweepTable& table, std::optional<std::size_t> paths = {});

}  // namespace sim::api
