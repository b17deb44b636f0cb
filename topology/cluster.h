#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topology/device.h"
#include "topology/mesh.h"

namespace sim {

inline constexpr int kMostDevices = 1 << 20;

/// Nodes of one kind.
struct Pool {
  Device device;
  int nodes = 1;
  int devices_per_node = 8;
  Bandwidth network;        ///< Scale-out, per device, one way.
  int scale_up_domain = 8;  ///< Consecutive devices that share the fast link.
  std::optional<Bytes> host_memory;
  std::string hosts;  ///< A Slurm hostlist; empty for node0, node1, ... counted over the whole cluster.

  int devices() const { return nodes * devices_per_node; }
  bool operator==(const Pool&) const = default;
};

/// Where a device sits. Nodes and scale-up domains are numbered from 0 over the whole cluster.
struct Location {
  int pool = 0;
  int node = 0;
  int domain = 0;
  int index_in_node = 0;
  int index_in_domain = 0;
};

/// Pools whose devices are numbered from 0, node by node, in list order.
struct Cluster {
  std::vector<Pool> pools;

  int devices() const;
  int nodes() const;
  Mesh devices_of(int pool) const;
  Location locate(int device) const;
  const Pool& pool_of(int device) const { return pools[locate(device).pool]; }
  /// The name of every node, in order.
  std::vector<std::string> host_names() const;
  /// The lowest scale-out bandwidth among the pools that `mesh` touches.
  Bandwidth slowest_network(const Mesh& mesh) const;

  bool operator==(const Cluster&) const = default;
};

/// How a group of ranks lies on the cluster, which decides the links that its collectives cross.
struct GroupSpan {
  int ranks = 1;
  int domains = 1;

  bool crosses_network() const { return domains > 1; }
  bool operator==(const GroupSpan&) const = default;
};

/// The most scattered of the groups that cut `mesh` into `ranks` members each, `stride` ranks apart.
/// Groups run in step, so that one sets the pace.
GroupSpan widest_group(const Cluster& cluster, const Mesh& mesh, int stride, int ranks);

}  // namespace sim
