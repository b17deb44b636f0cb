// Whether an execution is legal under a scenario's software. The reader, search and fit all ask here.
#pragma once

#include "models/legality.h"
#include "models/micro_batch_sizes.h"
#include "scenarios/scenario.h"

namespace sim {

LayoutRules layout_rules_for(const Scenario& scenario, const Rpc& rpc, const Execution& execution);
MicroBatchSizes micro_batch_sizes_for(const Scenario& scenario, const Rpc& rpc, const Execution& execution);

/// Says whether the execution meets every rule. It formats no text.
bool is_legal(const Scenario& scenario, const Rpc& rpc, const Execution& execution);
/// Says whether every RPC that has a placement has a legal one.
bool has_legal_placement(const Scenario& scenario);

/// Gives what check_layout finds for `workload`. Where another release of the framework or the backend would
/// accept a setting, the reason names the nearest.
std::vector<Illegality> why_illegal(const Scenario& scenario, const Rpc& rpc, const Execution& execution,
                                    const Workload& workload);

}  // namespace sim
