#pragma once

#include "topology/cluster.h"

namespace sim {

struct NodeLoad {
  int node = 0;
  Bytes bytes;
  std::optional<Bytes> capacity;

  /// Negative while there is room. Only for a node with a capacity.
  Bytes excess() const { return bytes - capacity.value_or(Bytes()); }
};

/// What each node's RAM holds for its devices. Its cost grows with the runs added, not with their length.
class HostLedger {
 public:
  explicit HostLedger(const Cluster& cluster) : cluster_(&cluster) {}

  /// Runs come in rising order, each within one pool.
  void add(DeviceRun devices, Bytes each);

  Bytes peak() const { return peak_; }
  /// Of the nodes whose RAM is given, the one with the least room.
  const std::optional<NodeLoad>& tightest() const { return tightest_; }

 private:
  void add_to_node(int node, const Pool& pool, Bytes bytes);

  const Cluster* cluster_;
  NodeLoad current_;
  Bytes peak_;
  std::optional<NodeLoad> tightest_;
};

}  // namespace sim
