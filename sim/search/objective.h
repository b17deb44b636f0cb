#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "topology/cluster.h"

namespace sim::search {

enum class Objective : std::uint8_t { time, gpu_hours };
constexpr auto names_of(Objective /*tag*/) { return std::to_array<std::string_view>({"time", "gpu-hours"}); }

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

 private:
  const Cluster& cluster_;
  std::vector<int> nodes_;
};

}  // namespace sim::search
