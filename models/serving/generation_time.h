#pragma once

#include "models/architecture/module_tree.h"
#include "models/cost.h"
#include "models/serving/kv_cache.h"
#include "models/serving/slowest_replica.h"
#include "models/setup.h"

namespace sim {

/// It refers to the setup and the tree.
EngineModel engine_model(const RpcSetup& setup, const ModuleTree& tree, const Workload& workload,
                         const KvCache& cache);

/// One round of a generate RPC, without the framework's time around the call.
GenerationTime generation_time(const RpcSetup& setup, const ModuleTree& tree, const Sequences& sequences,
                               const KvCache& cache, const PickedDraws& picked,
                               Replicas which = Replicas::all);

}  // namespace sim
