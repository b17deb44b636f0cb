#pragma once

#include "models/behaviour.h"
#include "models/constants.h"
#include "models/execution.h"
#include "topology/cluster.h"

namespace sim {

/// Everything but the workload that an estimate for one RPC depends on. It refers to its parts.
struct RpcSetup {
  const ModelShape& shape;
  const Cluster& cluster;
  const Execution& execution;
  RpcType type = RpcType::train;
  const Constants& constants;
  Behaviour behaviour;
  bool is_trained = true;  ///< Whether any RPC trains this model.

  const Device& device() const { return cluster.pool_of(execution.mesh.first_device()).device; }
  /// Says whether this is an engine that runs a model with adapters as one without.
  bool merges_adapters() const {
    return shape.lora_rank > 0 && is_engine(execution.backend) && behaviour.engine.has_merged_adapters;
  }
  /// Gives the same on another shape, which must outlive the result.
  RpcSetup on(const ModelShape& other) const {
    return {other, cluster, execution, type, constants, behaviour, is_trained};
  }
};

inline ModelShape without_adapters(ModelShape shape) {
  shape.lora_rank = 0;
  return shape;
}

}  // namespace sim
