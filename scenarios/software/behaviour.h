// From a scenario's software to what the estimators need to know of it.
#pragma once

#include "models/behaviour.h"
#include "scenarios/scenario.h"

namespace sim {

/// Starts from what the backend does by itself at its release, lets the framework change that, and then lets
/// the execution's own keys have the last word.
Behaviour behaviour_of(const Framework& framework, const RunningRpc& rpc);
Behaviour behaviour_of(const Scenario& scenario, int model, RpcType type, const Execution& execution);

/// Gives the layout rules alone, for software that need not be a scenario's own.
LayoutRules layout_rules_of(const Framework& framework, const RunningRpc& rpc);

/// Gives `execution` with each key that it leaves to the framework filled in. `deferred_reduction`
/// stays open, so that a saved plan can still be moved to a release that needs less memory.
Execution with_framework_defaults(const Scenario& scenario, const Rpc& rpc, Execution execution);

/// Names the releases that the scenario's estimates rest on: "verl 0.9, vllm 0.24".
std::string software_text(const Scenario& scenario);
/// Says whether any estimate of the scenario runs on `backend`, or a search may yet make one do so.
bool may_use(const Scenario& scenario, Backend backend);

}  // namespace sim
