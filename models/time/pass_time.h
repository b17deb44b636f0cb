#pragma once

#include "models/architecture/module_tree.h"
#include "models/cost.h"
#include "models/setup.h"
#include "models/workload/batching.h"

namespace sim {

/// One round of an infer or train RPC on the devices, without the framework's time around the call.
TimeBreakdown pass_time(const RpcSetup& setup, const ModuleTree& tree, const Batching& batching);

}  // namespace sim
