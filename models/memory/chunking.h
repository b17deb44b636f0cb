// Lowers a peak by running the instructions around it over slices of the tokens.
#pragma once

#include <functional>
#include <optional>

#include "models/memory/dataflow.h"

namespace sim {

/// `flow` with `region` as a loop. Instructions that do not depend on the slice, such as weight gathers and
/// casts, are moved ahead of the loop, so that they run once.
Dataflow with_loop(Dataflow flow, InstructionRange region, double slice);

/// The region around the peak of `within` whose slicing lowers that peak most, and of equals the shortest.
/// No instruction in it mixes tokens. Nothing if no region helps.
std::optional<InstructionRange> find_region(const Dataflow& flow, const Load& load, InstructionRange within);

/// The largest slice from 1 to `tokens` that `fits`, given that smaller slices never need more.
std::optional<int> largest_slice(int tokens, const std::function<bool(int slice)>& fits);

}  // namespace sim
