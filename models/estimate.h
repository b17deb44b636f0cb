// The cost of an RPC or a sync. Estimates are pure: they depend on their arguments alone.
#pragma once

#include "models/cost.h"
#include "models/sequences.h"
#include "models/setup.h"

namespace sim {

RpcCost given_cost(const GivenCost& given);

/// The execution must pass check_grid and check_layout.
RpcCost estimate_rpc(const RpcSetup& setup, const Sequences& sequences);

/// Moving the trained weights from one layout to another, without loading either from the host.
SyncCost estimate_sync(const RpcSetup& source, const RpcSetup& destination);

}  // namespace sim
