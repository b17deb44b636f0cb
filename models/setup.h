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
};

}  // namespace sim
