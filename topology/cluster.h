#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topology/device.h"
#include "topology/mesh.h"

namespace sim {

inline constexpr int kMostDevices = 1 << 20;

/// A pool is a number of nodes of one kind.
struct Pool {
  Device device;
  int nodes = 1;
  int devices_per_node = 8;
  Bandwidth network;        ///< Each device has this scale-out bandwidth, one way.
  int scale_up_domain = 8;  ///< So many consecutive devices share the fast link.
  std::optional<Bytes> host_memory;
  /// This is a Slurm hostlist. If it is empty, the cluster's nodes are node0, node1, ...
  std::string hosts;
  std::optional<double> price;  ///< One device costs so much for an hour, in any currency.

  int devices() const { return nodes * devices_per_node; }
  bool operator==(const Pool&) const = default;
};

/// A location says where a device sits. Nodes and scale-up domains are numbered from 0 over the whole
/// cluster.
struct Location {
  int pool = 0;
  int node = 0;
  int domain = 0;
  int index_in_node = 0;
  int index_in_domain = 0;
};

/// A cluster is a list of pools. Its devices are numbered from 0, node by node, in list order.
struct Cluster {
  std::vector<Pool> pools;

  int devices() const;
  int nodes() const;
  Mesh devices_of(int pool) const;
  Location locate(int device) const;
  const Pool& pool_of(int device) const { return pools[locate(device).pool]; }
  /// Returns the name of every node, in order.
  std::vector<std::string> host_names() const;
  /// Returns the lowest scale-out bandwidth among the pools that `mesh` touches.
  Bandwidth slowest_network(const Mesh& mesh) const;

  bool operator==(const Cluster&) const = default;
};

/// A span counts a group's ranks and the scale-up domains that they lie in, which decides the links that its
/// collectives cross.
struct GroupSpan {
  int ranks = 1;
  int domains = 1;

  bool crosses_network() const { return domains > 1; }
  bool operator==(const GroupSpan&) const = default;
};

/// Cuts `mesh` into groups of `ranks` members, `stride` ranks apart, and returns the span of the group that
/// touches most domains. The groups wait for each other, so that one sets the pace.
GroupSpan widest_group(const Cluster& cluster, const Mesh& mesh, int stride, int ranks);

}  // namespace sim
