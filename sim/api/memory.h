#pragma once

#include "models/memory/memory_tree.h"
#include "sim/api/input.h"
#include "sim/simulate.h"

namespace sim::api {

struct MemoryOptions {
  ScenarioInput scenario;
  std::optional<std::string> rpc;  ///< Without it, the result has every RPC that runs on devices.
};

/// The ledger of a stage's fullest device while the RPC runs.
struct StageLedger {
  Mesh devices;
  Footprint own;  ///< The RPC and its copy hold this.
  Bytes others;
  Bytes capacity;

  Bytes total() const { return own.total() + others; }
};

struct RpcMemory {
  int rpc = 0;
  MemoryTree tree;  ///< It has no stages if the RPC's cost is given.
  std::vector<StageLedger> ledgers;
};

struct MemoryResult {
  Simulation simulation;
  std::vector<RpcMemory> rpcs;

  bool fits() const { return simulation.result().fits(); }
  Node json() const;
};

/// Counts parameters and activations module by module, for each pipeline stage.
MemoryResult memory(const MemoryOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
