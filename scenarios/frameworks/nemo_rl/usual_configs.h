// The configs that NeMo RL's programs load where no --config is given.
#pragma once

#include "scenarios/frameworks/common/settings.h"

namespace sim::nemo_rl {

/// Adds what bears on time and memory in the usual config of a program, such as run_grpo.py. A switch that is
/// off, and a parallel size of 1, are left out. Says whether that config is known.
bool add_usual_config(std::string_view program, const Position& position, Settings& settings);

}  // namespace sim::nemo_rl
