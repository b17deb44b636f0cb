// The memory of an RPC, module by module.
#pragma once

#include <optional>
#include <string>

#include "models/setup.h"
#include "models/workload/sequences.h"

namespace sim {

/// Figures are for one device, and cover the node's children and all its repeats.
struct MemoryNode {
  std::string name;
  int repeats = 1;
  double parameters = 0;  ///< Before ZeRO shards them.
  /// Bytes for the worst micro-batch: what a train RPC keeps for its backward pass, or all that another
  /// writes.
  double activations = 0;
  std::vector<MemoryNode> children;
};

struct StageTree {
  MemoryNode root;
  double in_flight = 0;        ///< Micro-batches whose activations are held at the peak.
  std::string peak_in;         ///< The block and operation: "head: cross entropy".
  std::string sliceable;       ///< The operations around the peak that a chunk setting would slice, if any.
  std::string_view chunk_key;  ///< That setting.
};

struct MemoryTree {
  double tokens = 0;  ///< Of the worst micro-batch, or of an engine's largest step, on one device.
  std::vector<StageTree> stages;
};

MemoryTree memory_tree(const RpcSetup& setup, const Sequences& sequences);

}  // namespace sim
