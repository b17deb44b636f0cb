#pragma once

#include "models/batching.h"
#include "models/cost.h"
#include "models/module_tree.h"
#include "models/setup.h"

namespace sim {

/// One round of an infer or train RPC on the devices, without the framework's time around the call.
TimeBreakdown pass_time(const RpcSetup& setup, const ModuleTree& tree, const Batching& batching);

}  // namespace sim
