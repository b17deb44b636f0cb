// Lowers a peak by running the steps around it over slices of the tokens.
#pragma once

#include <functional>
#include <optional>

#include "models/memory/dataflow.h"

namespace sim {

/// `flow` with `region` as a loop. Steps that do not depend on the slice, such as weight gathers and casts,
/// are moved ahead of the loop, so that they run once.
Dataflow with_loop(Dataflow flow, StepRange region, double slice);

/// The region around the peak of `within` whose slicing lowers that peak most, and of equals the shortest.
/// No step in it mixes tokens. Nothing if no region helps.
std::optional<StepRange> find_region(const Dataflow& flow, const Load& load, StepRange within);

/// The largest slice from 1 to `tokens` that `fits`, given that smaller slices never need more.
std::optional<int> largest_slice(int tokens, const std::function<bool(int slice)>& fits);

}  // namespace sim
