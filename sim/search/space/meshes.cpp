#include "sim/search/space/meshes.h"

namespace sim::search {
namespace {

/// A larger mesh is sized in steps of several nodes, so that costing does not grow with the cluster.
constexpr int kMostSteps = 128;

/// The power of two that divides `nodes` into at most kMostSteps.
int step_for(int nodes) {
  int step = 1;
  while (nodes > step * kMostSteps) step *= 2;
  return step;
}

AlignedMesh aligned_mesh(const Pool& pool, int pool_start, int size, int stride) {
  AlignedMesh aligned{Mesh::range(pool_start, size)};
  for (int first = 0; first + size <= pool.devices(); first += stride) {
    const int in_domain = first % pool.scale_up_domain;
    if (in_domain == 0 || in_domain + size <= pool.scale_up_domain)
      aligned.first_devices.push_back(pool_start + first);
  }
  return aligned;
}

}  // namespace

std::vector<int> divisors_of(int whole) {
  std::vector<int> divisors;
  for (int divisor = 1; divisor * divisor <= whole; ++divisor) {
    if (whole % divisor != 0) continue;
    divisors.push_back(divisor);
    if (divisor * divisor < whole) divisors.push_back(whole / divisor);
  }
  std::sort(divisors.begin(), divisors.end());
  return divisors;
}

std::vector<AlignedMesh> aligned_meshes(const Cluster& cluster) {
  std::vector<AlignedMesh> meshes;
  int start = 0;
  for (const Pool& pool : cluster.pools) {
    const int node = pool.devices_per_node;
    for (const int size : divisors_of(node)) {
      if (size < node) meshes.push_back(aligned_mesh(pool, start, size, size));
    }
    const int pool_step = step_for(pool.nodes);
    for (int nodes = 1; nodes <= pool.nodes; ++nodes) {
      const bool is_small_power = nodes < pool_step && pool_step % nodes == 0;
      if (nodes % pool_step == 0 || is_small_power || nodes == pool.nodes)
        meshes.push_back(aligned_mesh(pool, start, nodes * node, std::min(nodes, pool_step) * node));
    }
    start += pool.devices();
  }
  return meshes;
}

}  // namespace sim::search
