#pragma once

#include "scenarios/frameworks/importers.h"
#include "scenarios/frameworks/verl/input.h"

namespace sim {

/// Fills `draft` from the settings of verl.trainer.sft_trainer. Throws InvalidInput.
void add_verl_fine_tuning(VerlInput& input, Draft& draft, VerlVersion version);

}  // namespace sim
