// What a stage's data-parallel replicas exchange, and their optimizer step.
#pragma once

#include "models/kernels/operators.h"
#include "models/zero.h"

namespace sim {

/// It refers to its arguments.
class DataParallelTimer {
 public:
  DataParallelTimer(const RpcSetup& setup, const ModuleTree& tree, const OperatorTimer& operators);

  /// Gathers of sharded weights and scatters of sharded gradients, block by block, before any overlap.
  Seconds each_micro_batch(const BlockCounts& counts) const;
  /// Gives the host's time in one micro-batch to gather, free and reduce FSDP's units.
  Seconds launching(const BlockCounts& counts) const;
  /// The reduction of unsharded gradients and the gather of updated weights, before any overlap.
  Seconds each_step(const BlockParameters& parameters) const;
  /// A tied embedding's gradient, summed between the first and the last stage.
  Seconds tied_embedding() const;
  Seconds optimizer_step(const BlockParameters& parameters) const;

 private:
  /// The replicas of the dense tensors, or of the experts.
  struct Replicas {
    GroupSpan shards;  ///< Those that ZeRO shards over.
    GroupSpan copies;  ///< Those that hold the same shard, under shard_size.
  };

  bool reduces_each_micro_batch() const {
    return zero_.shards_gradients() && !setup_.behaviour.pass.reduces_once_a_step;
  }
  Seconds gather(const ParameterElements& elements, double bytes_each) const;
  Seconds scatter_gradients(const ParameterElements& elements) const;

  const RpcSetup& setup_;
  const ModuleTree& tree_;
  const OperatorTimer& operators_;
  ZeroSharding zero_;
  Replicas dense_;
  Replicas expert_;
  std::array<Seconds, kMostBlocks> per_block_{};
  std::array<Seconds, kMostBlocks> launching_{};
};

}  // namespace sim
