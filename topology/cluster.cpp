#include "topology/cluster.h"

#include <numeric>
#include <stdexcept>

#include "topology/hostlist.h"

namespace sim {
namespace {

/// The devices are consecutive and in one pool, so the pattern of domain borders soon repeats, and only the
/// first few blocks need a look. A group that starts at device `first` touches
///   domains = floor((first + (ranks - 1) x stride) / domain) - floor(first / domain) + 1
int most_domains_in_run(int offset, int domain, int devices, int stride, int ranks) {
  if (stride >= domain) return ranks;
  const int block = stride * ranks;
  const int distinct_blocks = std::min(std::max(devices / block, 1), domain / std::gcd(block, domain));
  int most = 1;
  for (int b = 0; b < distinct_blocks; ++b) {
    for (int first = offset + b * block; first < offset + b * block + stride; ++first) {
      most = std::max(most, (first + (ranks - 1) * stride) / domain - first / domain + 1);
    }
  }
  return most;
}

int most_domains_by_walking(const Cluster& cluster, const Mesh& mesh, int stride, int ranks) {
  std::vector<int> domains = mesh.devices();
  for (int& entry : domains) entry = cluster.locate(entry).domain;
  const int block = stride * ranks;
  int most = 1;
  for (int start = 0; start + block <= mesh.size(); start += block) {
    for (int first = start; first < start + stride; ++first) {
      int count = 1;
      for (int rank = first + stride; rank < start + block; rank += stride) {
        count += domains[rank] != domains[rank - stride] ? 1 : 0;
      }
      most = std::max(most, count);
    }
  }
  return most;
}

}  // namespace

int Cluster::devices() const {
  return std::accumulate(pools.begin(), pools.end(), 0,
                         [](int sum, const Pool& pool) { return sum + pool.devices(); });
}

int Cluster::nodes() const {
  return std::accumulate(pools.begin(), pools.end(), 0,
                         [](int sum, const Pool& pool) { return sum + pool.nodes; });
}

Mesh Cluster::devices_of(int pool) const {
  int first = 0;
  for (int earlier = 0; earlier < pool; ++earlier) first += pools[earlier].devices();
  return Mesh::range(first, pools[pool].devices());
}

Location Cluster::locate(int device) const {
  Location place;
  for (const Pool& pool : pools) {
    if (device < pool.devices()) {
      place.node += device / pool.devices_per_node;
      place.domain += device / pool.scale_up_domain;
      place.index_in_node = device % pool.devices_per_node;
      place.index_in_domain = device % pool.scale_up_domain;
      return place;
    }
    device -= pool.devices();
    ++place.pool;
    place.node += pool.nodes;
    place.domain += static_cast<int>(divide_rounding_up(pool.devices(), pool.scale_up_domain));
  }
  throw std::out_of_range("a device outside the cluster");
}

std::vector<std::string> Cluster::host_names() const {
  std::vector<std::string> names;
  for (const Pool& pool : pools) {
    if (pool.hosts.empty()) {
      for (int i = 0; i < pool.nodes; ++i) names.push_back("node" + std::to_string(names.size()));
    } else {
      for (std::string& name : expand_hostlist(pool.hosts)) names.push_back(std::move(name));
    }
  }
  return names;
}

Bandwidth Cluster::slowest_network(const Mesh& mesh) const {
  Bandwidth slowest = pool_of(mesh.first_device()).network;
  for (int pool = 1; pool < std::ssize(pools); ++pool) {
    if (mesh.overlaps(devices_of(pool))) slowest = std::min(slowest, pools[pool].network);
  }
  return slowest;
}

GroupSpan widest_group(const Cluster& cluster, const Mesh& mesh, int stride, int ranks) {
  if (ranks == 1) return {};
  const Location first = cluster.locate(mesh.first_device());
  if (mesh.runs().size() == 1 && cluster.locate(mesh.last_device()).pool == first.pool) {
    const Pool& pool = cluster.pools[first.pool];
    const int domain = pool.scale_up_domain;
    // Where a domain is a rack, a scheduler hands out nodes in segments that keep a group within one.
    const bool racks_end_mid_group = domain > pool.devices_per_node && domain % (stride * ranks) != 0;
    if (racks_end_mid_group && stride * ranks < domain) return {ranks, 1};
    return {ranks, most_domains_in_run(first.index_in_domain, domain, mesh.size(), stride, ranks)};
  }
  return {ranks, most_domains_by_walking(cluster, mesh, stride, ranks)};
}

}  // namespace sim
