#include "topology/collectives.h"

namespace sim {
namespace {

/// Mid-sized messages fill neither the low-latency nor the high-bandwidth protocol. In nccl-tests they take
/// longer than latency plus transfer by about the geometric mean of the two:
///   t = latency + sqrt(latency x transfer) + transfer
Seconds with_latency(Seconds transfer, Seconds latency) {
  return latency + Seconds(std::sqrt(latency.count() * transfer.count())) + transfer;
}

/// A link's latency is that of a group of 8, and fewer ranks take fewer hops:
///   latency(n) = latency(8) x (1 + log2 n) / 4
Seconds latency_inside(double ranks, const Fabric& fabric) {
  return fabric.scale_up.latency * (1 + std::log2(ranks)) / 4;
}

double ranks_per_domain(GroupSpan group) { return static_cast<double>(group.ranks) / group.domains; }

}  // namespace

/// In a ring each of n ranks receives every shard but its own. Across d domains, the ring's channels share
/// the network links of the n / d ranks in each:
///   bandwidth = scale_up if d = 1, else min(scale_up, network x n / d)
///   transfer  = total x (n - 1) / n / bandwidth
///   latency   = latency(n / d) + log2 d x network latency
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

/// Inside one domain an all-reduce is some all-gathers. Across d domains of m ranks each, it is the faster of
/// a ring, and a sum inside each domain followed by a sum of each shard between the domains:
///   inside = passes x all_gather(total), with 2 passes for 2 ranks
///   across = min(2 x all_gather(total), inside + 2 x all_gather(total / m over d ranks))
Seconds all_reduce_time(double total, GroupSpan group, const Fabric& fabric) {
  const Seconds one_pass = all_gather_time(total, group, fabric);
  if (!group.crosses_network()) return (group.ranks > 2 ? fabric.all_reduce_passes : 2.0) * one_pass;
  const int inside = group.ranks / group.domains;
  const Seconds in_two_levels = all_reduce_time(total, {inside, 1}, fabric) +
                                2 * all_gather_time(total / inside, {group.domains, group.domains}, fabric);
  return std::min(2 * one_pass, in_two_levels);
}

/// Both links work at once, and no rank can lend its network link to another. With n ranks in d domains and c
/// copies of each row:
///   inside   = per_rank / n x (n / d - 1) x (d if c > 1, else 1) / scale_up
///   reached  = 1 - (1 - 1 / d)^c, the chance that a given domain wants a given row
///   across   = per_rank / c x reached x (d - 1) / network
///   transfer = max(inside, across)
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

/// A send takes the network if the group crosses it, and else the fast link:
///   t = latency + bytes / bandwidth
Seconds send_time(double bytes, GroupSpan group, const Fabric& fabric) {
  if (group.ranks == 1) return {};
  const Link& link = group.crosses_network() ? fabric.network : fabric.scale_up;
  return (group.crosses_network() ? link.latency : latency_inside(2, fabric)) +
         link.bandwidth.time_for(bytes);
}

}  // namespace sim
