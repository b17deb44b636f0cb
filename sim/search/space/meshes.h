// The aligned meshes of a cluster.
#pragma once

#include "topology/cluster.h"

namespace sim::search {

/// Consecutive devices of one pool. An estimate is the same wherever they start.
struct AlignedMesh {
  Mesh mesh;  ///< At the start of its pool.
  std::vector<int> first_devices;
};

/// Whole nodes, and equal parts of one node. Each lies inside a scale-up domain, or starts where one does.
std::vector<AlignedMesh> aligned_meshes(const Cluster& cluster);

/// The divisors of `whole`, rising.
std::vector<int> divisors_of(int whole);

}  // namespace sim::search
