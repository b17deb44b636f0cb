// These estimate the time of a collective over the links that its group crosses. Sizes are in bytes.
#pragma once

#include "topology/cluster.h"

namespace sim {

/// A link holds what one device achieves over it, one way.
struct Link {
  Bandwidth bandwidth;
  Seconds latency{};
};

struct Fabric {
  Link scale_up;
  Link network;
  /// Inside a domain, an all-reduce costs so many all-gathers: 2 on a ring, fewer where the switch reduces.
  double all_reduce_passes = 2;
};

/// Each rank ends with all `total` bytes. A reduce-scatter of `total` bytes costs the same.
Seconds all_gather_time(double total, GroupSpan group, const Fabric& fabric);
Seconds all_reduce_time(double total, GroupSpan group, const Fabric& fabric);
/// Each rank spreads `per_rank` bytes evenly over the group, itself included. If the bytes are `copies` of
/// each row, a row crosses the network once for each domain that wants it.
Seconds all_to_all_time(double per_rank, GroupSpan group, const Fabric& fabric, int copies = 1);
/// Each rank sends `bytes` to its neighbour in the group.
Seconds send_time(double bytes, GroupSpan group, const Fabric& fabric);

}  // namespace sim
