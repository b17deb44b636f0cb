#include "topology/collectives.h"

namespace sim {
namespace {

/// Mid-sized messages fill neither the low-latency nor the high-bandwidth protocol. In nccl-tests they
/// take longer than latency plus transfer by about the geometric mean of the two.
Seconds with_latency(Seconds transfer, Seconds latency) {
  return latency + Seconds(std::sqrt(latency.count() * transfer.count())) + transfer;
}

double ranks_per_domain(GroupSpan group) { return static_cast<double>(group.ranks) / group.domains; }

}  // namespace

/// A ring: each rank receives every shard but its own. Across domains, the ring's channels share the
/// network links of the ranks in each domain.
Seconds all_gather_time(double total, GroupSpan group, const Fabric& fabric) {
  if (group.ranks == 1) return {};
  const double received = total * (group.ranks - 1) / group.ranks;
  Bandwidth bandwidth = fabric.scale_up.bandwidth;
  if (group.crosses_network())
    bandwidth = std::min(bandwidth, fabric.network.bandwidth * ranks_per_domain(group));
  const Seconds latency = fabric.scale_up.latency + std::log2(group.domains) * fabric.network.latency;
  return with_latency(bandwidth.time_for(received), latency);
}

Seconds all_reduce_time(double total, GroupSpan group, const Fabric& fabric) {
  const bool through_switch = !group.crosses_network() && group.ranks > 2;
  return (through_switch ? fabric.all_reduce_passes : 2.0) * all_gather_time(total, group, fabric);
}

/// Both links work at once, and no rank can lend its network link to another.
Seconds all_to_all_time(double per_rank, GroupSpan group, const Fabric& fabric) {
  if (group.ranks == 1) return {};
  const double per_peer = per_rank / group.ranks;
  const Seconds inside = fabric.scale_up.bandwidth.time_for(per_peer * (ranks_per_domain(group) - 1));
  if (!group.crosses_network()) return with_latency(inside, fabric.scale_up.latency);
  const Seconds across =
      fabric.network.bandwidth.time_for(per_peer * (group.ranks - ranks_per_domain(group)));
  return with_latency(std::max(inside, across), fabric.scale_up.latency + fabric.network.latency);
}

Seconds send_time(double bytes, GroupSpan group, const Fabric& fabric) {
  if (group.ranks == 1) return {};
  const Link& link = group.crosses_network() ? fabric.network : fabric.scale_up;
  return link.latency + link.bandwidth.time_for(bytes);
}

}  // namespace sim
