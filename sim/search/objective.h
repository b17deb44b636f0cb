#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "topology/cluster.h"

namespace sim::search {

enum class Objective : std::uint8_t { time, gpu_hours, cost };
constexpr auto names_of(Objective /*tag*/) {
  return std::to_array<std::string_view>({"time", "gpu-hours", "cost"});
}

/// Under an objective that pays for devices, a plan's time is multiplied by this for each device of the pool.
inline double rate_of(const Pool& pool, Objective objective) {
  return objective == Objective::cost ? pool.price.value() : 1;
}

inline double least_rate(const Cluster& cluster, Objective objective) {
  double least = rate_of(cluster.pools.front(), objective);
  for (const Pool& pool : cluster.pools) least = std::min(least, rate_of(pool, objective));
  return least;
}

/// A bill counts the nodes that a plan pays for: in each pool, all up to the last that the plan uses.
class Bill {
 public:
  explicit Bill(const Cluster& cluster) : cluster_(cluster), nodes_(cluster.pools.size()) {}

  void clear() { std::fill(nodes_.begin(), nodes_.end(), 0); }
  /// Pays for `mesh`, moved up by `shift` devices.
  void add(const Mesh& mesh, int shift) {
    int start = 0;
    for (std::size_t index = 0; index < nodes_.size(); start += cluster_.pools[index++].devices()) {
      const Pool& pool = cluster_.pools[index];
      for (const DeviceRun& run : mesh.runs()) {
        if (run.first + shift >= start + pool.devices() || run.end + shift <= start) continue;
        const auto nodes =
            static_cast<int>(divide_rounding_up(run.end + shift - start, pool.devices_per_node));
        nodes_[index] = std::clamp(nodes, nodes_[index], pool.nodes);
      }
    }
  }

  /// Returns the count for each pool.
  std::span<const int> nodes() const { return nodes_; }
  int devices() const {
    int devices = 0;
    for (std::size_t pool = 0; pool < nodes_.size(); ++pool)
      devices += nodes_[pool] * cluster_.pools[pool].devices_per_node;
    return devices;
  }
  double rate(Objective objective) const {
    double sum = 0;
    for (std::size_t pool = 0; pool < nodes_.size(); ++pool)
      sum += nodes_[pool] * cluster_.pools[pool].devices_per_node * rate_of(cluster_.pools[pool], objective);
    return sum;
  }

 private:
  const Cluster& cluster_;
  std::vector<int> nodes_;
};

}  // namespace sim::search
