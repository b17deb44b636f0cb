// The memory of an infer or train RPC, stage by stage.
#pragma once

#include "models/cost.h"
#include "models/memory/block_memory.h"
#include "models/setup.h"
#include "models/workload/batching.h"
#include "models/zero.h"

namespace sim {

/// The weights of one stage as its backend stores them, in bytes a device.
double weight_bytes(const BlockParameters& parameters, const Execution& execution);

/// How a stage's peak comes about.
struct StagePeak {
  StageMemory memory;
  int block = 0;  ///< The one that is running.
  std::string_view operation;
  double in_flight = 0;  ///< Micro-batches' worth of the stage's saved activations.
};

/// It refers to its arguments.
class PassMemory {
 public:
  PassMemory(const RpcSetup& setup, const ModuleTree& tree, const Batching& batching);

  StagePeak stage(int index) const;

 private:
  Footprint model_state(const BlockParameters& parameters) const;
  double gradient_bytes(const BlockParameters& parameters) const;
  double saved_by(const BlockCounts& counts, const Load& load) const;
  double saved_in_flight(int stage) const;
  double weight_buffers(const BlockCounts& counts, int running_block) const;
  double gradient_buffers(const BlockCounts& counts, int running_block) const;

  const RpcSetup& setup_;
  const ModuleTree& tree_;
  const Batching& batching_;
  ZeroSharding zero_;
  bool trains_;
  Load typical_;
  std::array<BlockMemory, kMostBlocks> plain_;
  std::array<BlockMemory, kMostBlocks> checkpointed_;
};

}  // namespace sim
