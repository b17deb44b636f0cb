#pragma once

#include "models/architecture/module_tree.h"
#include "models/cost.h"

namespace sim {

/// Gives what the host's RAM holds for each device of a stage, apart from the process itself.
HostMemory host_memory(const RpcSetup& setup, const ModuleTree& tree, const BlockCounts& counts);

}  // namespace sim
