// The memory of a generate RPC: weights, workspace, and a KV cache whose size follows from memory_fraction.
#pragma once

#include "models/architecture/module_tree.h"
#include "models/cost.h"
#include "models/serving/kv_cache.h"
#include "models/setup.h"
#include "models/workload/workload.h"

namespace sim {

/// What an engine's process holds on each device outside PyTorch's allocator, awake or asleep.
struct EngineRuntime {
  explicit EngineRuntime(const RpcSetup& setup);

  double context = 0;
  double libraries = 0;
  double communicators = 0;
  double graphs = 0;

  double total() const { return context + libraries + communicators + graphs; }
};

struct GenerationMemory {
  std::vector<StageMemory> stages;
  KvCache cache;
  std::string problem;  ///< Set if the cache cannot hold one sequence of max_model_len.
};

GenerationMemory generation_memory(const RpcSetup& setup, const ModuleTree& tree, const Workload& workload);

}  // namespace sim
