#pragma once

#include "topology/cluster.h"

namespace sim {

struct HostLimits {
  Bytes each_node;          ///< A node that holds anything for a device also holds this.
  double usable_share = 1;  ///< Above this share of its RAM, a node is overfull.
};

struct NodeLoad {
  int node = 0;
  Bytes bytes;
  std::optional<Bytes> capacity;  ///< This is the usable share of its RAM.

  /// Negative while there is room. Only for a node with a capacity.
  Bytes excess() const { return bytes - capacity.value_or(Bytes()); }
};

/// What each node's RAM holds for its devices. Its cost grows with the runs added, not with their length.
class HostLedger {
 public:
  HostLedger(const Cluster& cluster, HostLimits limits) : cluster_(&cluster), limits_(limits) {}

  /// Runs come in rising order, each within one pool.
  void add(DeviceRun devices, Bytes each);

  Bytes peak() const { return peak_; }
  /// Of the nodes whose RAM is given, the one with the least room.
  const std::optional<NodeLoad>& tightest() const { return tightest_; }

 private:
  void add_to_node(int node, const Pool& pool, Bytes bytes);

  const Cluster* cluster_;
  HostLimits limits_;
  NodeLoad current_{.node = -1};
  Bytes peak_;
  std::optional<NodeLoad> tightest_;
};

}  // namespace sim
