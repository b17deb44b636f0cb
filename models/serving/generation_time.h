#pragma once

#include "models/architecture/module_tree.h"
#include "models/cost.h"
#include "models/serving/kv_cache.h"
#include "models/setup.h"
#include "models/workload/sequences.h"

namespace sim {

enum class Replicas : std::uint8_t { all, busiest };

struct GenerationTime {
  TimeBreakdown time;            ///< Of the slowest replica.
  std::int64_t preemptions = 0;  ///< On all replicas.
};

/// One round of a generate RPC, without the framework's time around the call.
GenerationTime generation_time(const RpcSetup& setup, const ModuleTree& tree, const Sequences& sequences,
                               const KvCache& cache, Replicas which = Replicas::all);

}  // namespace sim
