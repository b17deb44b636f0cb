// What the parts of NeMo RL's exporter share.
#pragma once

#include "scenarios/frameworks/common/export.h"

namespace sim::nemo_rl {

/// Adds the engine's settings. `is_asynchronous` says whether training runs beside it.
void add_engine(const Scenario& scenario, const Rpc& generate, bool is_asynchronous, Overrides& out);

/// Adds the settings of the model of a section, such as "policy.". `infer` may be null.
void add_model(const Scenario& scenario, const std::string& section, const Rpc& train, const Rpc* infer,
               Overrides& out);
void add_reward_model(const Scenario& scenario, const Rpc& reward, Overrides& out);

}  // namespace sim::nemo_rl
