// What an import of AReaL says beside the scenario.
#pragma once

#include "scenarios/frameworks/areal/devices.h"

namespace sim::areal {

/// `longest` is the most tokens that a sequence has.
void expect_refusals(Settings& s, const Engines& engines, int lora_rank, int longest, Draft& draft);
/// This comes last, since it lists what nothing has read.
void list_unmodelled(const Settings& s, const Engines& engines, Draft& draft);

}  // namespace sim::areal
