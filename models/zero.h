// How ZeRO and FSDP shard a trainer's state over its data-parallel ranks.
#pragma once

#include "models/architecture/module_tree.h"
#include "models/setup.h"

namespace sim {

/// FSDP updates the shards that it stores. Megatron and DeepSpeed compute on 16-bit weights, and their
/// optimizers have a master copy.
inline bool updates_its_shards(const RpcSetup& setup) {
  return setup.execution.backend == Backend::fsdp && !setup.behaviour.pass.has_deepspeeds_state;
}

class ZeroSharding {
 public:
  explicit ZeroSharding(const RpcSetup& setup) : ZeroSharding(setup.execution) {
    fsdp_ = updates_its_shards(setup);
  }
  /// This is for the bare backend.
  explicit ZeroSharding(const Execution& execution)
      : stage_(is_engine(execution.backend) ? 0 : execution.zero),
        fsdp_(execution.backend == Backend::fsdp),
        dense_ranks_(execution.shard_ranks()),
        expert_ranks_(std::max(1, dense_ranks_ * execution.tp / (execution.ep * execution.etp))) {}

  /// FSDP's stage 2 also shards its fp32 weights, but gathers them only once a micro-batch.
  bool shards_weights() const { return stage_ == 3 || (fsdp_ && stage_ == 2); }
  bool shards_gradients() const { return stage_ >= 2; }
  bool shards_optimizer() const { return stage_ >= 1; }
  /// Whether a layer's weights are gathered for each pass and dropped after it.
  bool gathers_each_layer() const { return stage_ == 3; }

  int dense_ranks() const { return dense_ranks_; }
  /// An expert has fewer replicas than a dense tensor, so fewer ranks to shard it over.
  int expert_ranks() const { return expert_ranks_; }
  double share(const ParameterElements& elements, bool sharded) const {
    return sharded ? elements.dense / dense_ranks_ + elements.expert / expert_ranks_ : elements.total();
  }

 private:
  int stage_;
  bool fsdp_;
  int dense_ranks_;
  int expert_ranks_;
};

}  // namespace sim
