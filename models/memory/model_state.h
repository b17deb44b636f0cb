// The weights, gradients and optimizer state of one pipeline stage, as its backend stores them.
#pragma once

#include "models/cost.h"
#include "models/zero.h"

namespace sim {

/// The bytes of one element of each state, before ZeRO shards it.
struct ElementBytes {
  explicit ElementBytes(const RpcSetup& setup);

  double weight = 0;
  double gradient = 0;
  double moment = 0;       ///< Adam has two.
  double master_copy = 0;  ///< It is 0 where the optimizer updates the stored weights.
};

// These give bytes a device, wherever the state lives.
double weight_bytes(const BlockParameters& parameters, const RpcSetup& setup);
double gradient_bytes(const BlockParameters& parameters, const RpcSetup& setup);
double optimizer_bytes(const BlockParameters& parameters, const RpcSetup& setup);

/// Says whether the gradients stay allocated between steps.
bool keeps_gradients(const RpcSetup& setup);
/// Says whether the shards of the gradients go to the host after each micro-batch, beside an optimizer there.
bool accumulates_on_the_host(const RpcSetup& setup);

/// Gives the state that is on the device between instances, unless it is offloaded.
Footprint static_state(const BlockParameters& parameters, const RpcSetup& setup);

}  // namespace sim
