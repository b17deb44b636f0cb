// SkyRL's caps on lengths, and its multi-turn generation.
#pragma once

#include "scenarios/frameworks/common/export.h"
#include "scenarios/frameworks/skyrl/input.h"

namespace sim::skyrl {

/// Writes the workload's lengths, turns and tools. `context` is the engines' limit, or 0. Gives the longest
/// sequence.
int import_episodes(Input& input, int context, Draft& draft);

void add_episodes(const Workload& workload, Overrides& out);

}  // namespace sim::skyrl
