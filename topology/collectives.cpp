#include "topology/collectives.h"

namespace sim {
namespace {

/// Mid-sized messages fill neither the low-latency nor the high-bandwidth protocol. In nccl-tests they
/// take longer than latency plus transfer by about the geometric mean of the two.
Seconds with_latency(Seconds transfer, Seconds latency) {
  return latency + Seconds(std::sqrt(latency.count() * transfer.count())) + transfer;
}

/// A link's latency is that of a group of 8, and fewer ranks take fewer steps.
Seconds latency_inside(double ranks, const Fabric& fabric) {
  return fabric.scale_up.latency * (1 + std::log2(ranks)) / 4;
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
  Seconds latency = latency_inside(ranks_per_domain(group), fabric);
  if (group.domains > 1) latency += std::log2(group.domains) * fabric.network.latency;
  return with_latency(bandwidth.time_for(received), latency);
}

Seconds all_reduce_time(double total, GroupSpan group, const Fabric& fabric) {
  const Seconds one_pass = all_gather_time(total, group, fabric);
  if (!group.crosses_network()) return (group.ranks > 2 ? fabric.all_reduce_passes : 2.0) * one_pass;
  // A ring, or a sum inside each domain and then one of each shard between the domains.
  const int inside = group.ranks / group.domains;
  const Seconds in_two_levels = all_reduce_time(total, {inside, 1}, fabric) +
                                2 * all_gather_time(total / inside, {group.domains, group.domains}, fabric);
  return std::min(2 * one_pass, in_two_levels);
}

/// Both links work at once, and no rank can lend its network link to another.
Seconds all_to_all_time(double per_rank, GroupSpan group, const Fabric& fabric, int copies) {
  if (group.ranks == 1) return {};
  const double per_peer = per_rank / group.ranks;
  const Seconds latency = latency_inside(ranks_per_domain(group), fabric);
  // Rows that arrive once for a whole domain are passed on over the fast link.
  const Seconds inside = fabric.scale_up.bandwidth.time_for(per_peer * (ranks_per_domain(group) - 1) *
                                                            (copies > 1 ? group.domains : 1));
  if (!group.crosses_network()) return with_latency(inside, latency);
  const double domain_is_reached = 1 - std::pow(1 - 1.0 / group.domains, copies);
  const Seconds across =
      fabric.network.bandwidth.time_for(per_rank / copies * domain_is_reached * (group.domains - 1));
  return with_latency(std::max(inside, across), latency + fabric.network.latency);
}

Seconds send_time(double bytes, GroupSpan group, const Fabric& fabric) {
  if (group.ranks == 1) return {};
  const Link& link = group.crosses_network() ? fabric.network : fabric.scale_up;
  return (group.crosses_network() ? link.latency : latency_inside(2, fabric)) +
         link.bandwidth.time_for(bytes);
}

}  // namespace sim
