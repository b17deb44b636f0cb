#pragma once

#include "models/architecture/presets.h"
#include "models/estimate.h"
#include "tests/support/scenarios.h"

namespace sim::test {

/// Owns all that an estimate refers to.
struct Call {
  ModelShape shape;
  Cluster cluster;
  Execution execution;
  RpcType type = RpcType::train;
  Constants constants;
  Workload workload;

  /// On whole nodes of H100s, with 256 sequences of 2,048 tokens.
  Call(ModelShape model, RpcType rpc_type, int devices, std::optional<Backend> backend = std::nullopt);
  Call(std::string_view preset, RpcType rpc_type, int devices, std::optional<Backend> backend = std::nullopt)
      : Call(find_model_preset(preset), rpc_type, devices, backend) {}

  /// Sets the grid; dp takes the rest.
  Call& split(int tp, int pp = 1, int cp = 1, int ep = 1);
  bool is_legal() const;
  RpcSetup setup() const { return {shape, cluster, execution, type, constants}; }
  RpcCost cost() const { return estimate_rpc(setup(), Sequences(workload, 0)); }
  double seconds() const { return cost().time.total().count(); }
};

/// A legal call of a preset, with every setting drawn at random.
Call random_call(Random& random, RpcType type, std::optional<std::string_view> preset = std::nullopt);

}  // namespace sim::test
