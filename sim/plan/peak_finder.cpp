#include "sim/plan/peak_finder.h"

namespace sim {

/// excess = peak - (1 - margin) x capacity
Bytes PeakFinder::worst_excess(double margin) {
  memory_.prepare();
  const Cluster& cluster = evaluator_.scenario().cluster;
  const Copies& copies = evaluator_.copies();
  const std::span<const PlanEntry> plan = evaluator_.plan();
  Bytes worst(-Bytes::kLargest);
  for (int rpc = 0; rpc < std::ssize(plan); ++rpc) {
    const auto& [costed, first_device, offload] = plan[rpc];
    if (costed == nullptr) continue;
    // The other RPCs of a copy begin no slab of their own, unless the first has a given cost.
    const int first_rpc = copies[copies.copy_of(rpc)].first_rpc;
    if (first_rpc != rpc && costed->slabs.size() == plan[first_rpc].costed->slabs.size()) continue;
    const Bytes capacity =
        (cluster.pools.size() == 1 ? cluster.pools.front() : cluster.pool_of(first_device)).device.memory;
    const Bytes room = capacity - Bytes(static_cast<std::int64_t>(margin * capacity.real()));
    for (const Slab& slab : costed->slabs)
      worst = std::max(worst, memory_.peak_at(first_device + slab.devices.first) - room);
  }
  return worst;
}

}  // namespace sim
