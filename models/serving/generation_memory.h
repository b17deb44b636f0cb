// The memory of a generate RPC: weights, workspace, and a KV cache whose size follows from memory_fraction.
#pragma once

#include "models/architecture/module_tree.h"
#include "models/cost.h"
#include "models/serving/kv_cache.h"
#include "models/setup.h"
#include "models/workload/workload.h"

namespace sim {

struct GenerationMemory {
  std::vector<StageMemory> stages;
  KvCache cache;
  std::string problem;  ///< Set if the cache cannot hold one sequence of max_model_len.
};

GenerationMemory generation_memory(const RpcSetup& setup, const ModuleTree& tree, const Workload& workload);

}  // namespace sim
