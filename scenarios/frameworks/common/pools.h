// The pools of devices that a framework asks Ray for, and the cluster that holds them.
#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/scenario.h"

namespace sim {

struct PoolSize {
  int nodes = 1;
  int devices_per_node = 1;

  std::int64_t devices() const { return std::int64_t{nodes} * devices_per_node; }
  bool operator==(const PoolSize&) const = default;
};

/// Writes a cluster that holds the pools of trainers, and then one of `engine_devices` if that is not 0,
/// whose nodes no setting tells. Gives the first device of each. Throws BadValue if they are too many.
std::vector<int> lay_out_pools(std::span<const PoolSize> trainers, std::int64_t engine_devices, Draft& draft);

/// Gives the fewest nodes over which the devices of a placed RPC divide evenly.
PoolSize pool_size_of(const Scenario& scenario, const Rpc& rpc);

}  // namespace sim
