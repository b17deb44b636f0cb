#include "sim/search/symmetry.h"

#include "scenarios/rpc_graph.h"

namespace sim::search {
namespace {

/// Branch and bound does not finish on more devices than this, and checking a permutation takes time.
constexpr int kMostDevicesPermuted = 64;

}  // namespace

Symmetry::Symmetry(const Space& space, Objective objective)
    : space_(space), first_packed_rpc_(find_first_packed_rpc()) {
  if (objective == Objective::time && positions_matter_only_by_overlap()) find_permutations();
}

bool Symmetry::positions_matter_only_by_overlap() const {
  const Scenario& scenario = space_.scenario();
  if (scenario.cluster.pools.size() > 1 || scenario.cluster.devices() > kMostDevicesPermuted) return false;
  const RpcGraph graph(scenario);
  for (int rpc = 0; rpc < space_.size(); ++rpc) {
    const Candidates& candidates = space_.rpcs()[rpc];
    if (!candidates.listed) return false;
    for (int shape = 0; shape < std::ssize(candidates.shapes); ++shape) {
      for (int layout = 0; layout < std::ssize(candidates.shapes[shape].layouts); ++layout) {
        const Execution& execution = space_.costed(rpc, {shape, 0, layout, 0}).execution;
        if (!execution.cost || (graph.is_reader(space_.scenario_index(rpc)) && !execution.sync.time))
          return false;
      }
    }
  }
  return true;
}

void Symmetry::add_if_symmetric(const std::function<int(int device)>& permute) {
  Images images(space_.size());
  for (int rpc = 0; rpc < space_.size(); ++rpc) {
    const std::span<const Shape> shapes = space_.rpcs()[rpc].shapes;

    const auto entries_of = [&](int shape) {
      std::vector<Execution> entries;
      for (int layout = 0; layout < std::ssize(shapes[shape].layouts); ++layout)
        entries.emplace_back(space_.costed(rpc, {shape, 0, layout, 0}).execution).mesh = {};
      return entries;
    };
    std::map<Mesh, Place> place_of;
    for (int shape = 0; shape < std::ssize(shapes); ++shape) {
      for (const int first : shapes[shape].first_devices)
        place_of[space_.mesh(rpc, shape).moved_to(first)] = {shape, first};
    }
    for (const auto& [mesh, place] : place_of) {
      std::vector<DeviceRun> runs;
      for (const int device : mesh.devices()) runs.push_back({permute(device), permute(device) + 1});
      const auto image = place_of.find(Mesh(runs));
      if (image == place_of.end()) return;
      if (image->second.first != place.first && entries_of(image->second.first) != entries_of(place.first))
        return;
      images[rpc][place] = image->second;
    }
  }
  permutations_.push_back(std::move(images));
}

/// Tries the mirror image, and swaps of two neighbouring blocks. Each keeps a node's devices together.
void Symmetry::find_permutations() {
  const int devices = space_.scenario().cluster.devices();
  const int node = space_.scenario().cluster.pools.front().devices_per_node;
  add_if_symmetric([&](int device) { return devices - 1 - device; });
  for (int block = 1; 2 * block <= devices; ++block) {
    if (block % node != 0 && node % (2 * block) != 0) continue;
    for (int first = 0; first + 2 * block <= devices; first += 2 * block) {
      add_if_symmetric([&](int device) {
        return device < first || device >= first + 2 * block ? device
                                                             : first + (device - first + block) % (2 * block);
      });
    }
  }
}

int Symmetry::find_first_packed_rpc() const {
  const Cluster& cluster = space_.scenario().cluster;
  const int node = cluster.pools.front().devices_per_node;
  const int never = space_.size();
  if (cluster.pools.size() > 1 || node % cluster.pools.front().scale_up_domain != 0) return never;
  for (const Candidates& candidates : space_.rpcs()) {
    const auto can_go_anywhere = [&](const Shape& shape) {
      return std::ssize(shape.first_devices) ==
             (cluster.devices() - shape.devices) / std::min(shape.devices, node) + 1;
    };
    if (candidates.listed ||
        !std::all_of(candidates.shapes.begin(), candidates.shapes.end(), can_go_anywhere))
      return never;
  }
  const auto cannot_bridge = [&](int rpc) {
    const auto ties = std::count_if(space_.ties().begin(), space_.ties().end(),
                                    [&](const TiedPair& pair) { return pair.later == rpc; });
    return space_.rpcs()[rpc].mesh_leader >= 0 || ties == rpc;
  };
  int first = space_.size() - 1;
  while (first > 0 && cannot_bridge(first)) --first;
  return first;
}

bool Symmetry::leaves_a_gap(const Picks& partial, int rpc) const {
  const int node = space_.scenario().cluster.pools.front().devices_per_node;
  const auto end_node = [&](int one) {
    return divide_rounding_up(
        partial[one].first_device + space_.rpcs()[one].shapes[partial[one].shape].devices, node);
  };
  for (int one = 0; one <= rpc; ++one) {
    const int node_before = partial[one].first_device / node - 1;
    bool is_used = node_before < 0;
    for (int other = 0; other <= rpc && !is_used; ++other)
      is_used = partial[other].first_device / node <= node_before && node_before < end_node(other);
    if (!is_used) return true;
  }
  return false;
}

bool Symmetry::is_redundant(const Picks& partial, int rpc) const {
  if (rpc >= first_packed_rpc_ && leaves_a_gap(partial, rpc)) return true;
  // Of plans that a permutation turns into each other, the one with the lowest places stays.
  return std::any_of(permutations_.begin(), permutations_.end(), [&](const Images& images) {
    for (int one = 0; one <= rpc; ++one) {
      const Place place(partial[one].shape, partial[one].first_device);
      if (const Place image = images[one].at(place); image != place) return image < place;
    }
    return false;
  });
}

}  // namespace sim::search
