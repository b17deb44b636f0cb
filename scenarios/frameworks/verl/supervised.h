#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/verl/input.h"

namespace sim::verl {

/// Fills `draft` from the settings of verl.trainer.sft_trainer. Throws InvalidInput.
void add_fine_tuning(Input& input, Draft& draft, Release release);

}  // namespace sim::verl
