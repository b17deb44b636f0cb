#include "tests/support/search.h"

#include <fmt/format.h>

#include "sim/search/plugins.h"
#include "sim/search/space/meshes.h"

namespace sim::test {

Scenario six_rpc_ppo(int nodes) {
  Scenario scenario =
      example("ppo-8b",
              {fmt::format("cluster.nodes={}", std::max(nodes, 2)), "placement=null", "framework=none"},
              Placements::searched)
          .scenario;
  scenario.cluster.pools.front().nodes = nodes;
  for (Rpc& rpc : scenario.rpcs) {
    const bool trains = rpc.type == RpcType::train;
    const double device_seconds = rpc.type == RpcType::generate ? 400 : (trains ? 240 : 70);
    for (const search::AlignedMesh& aligned : search::aligned_meshes(scenario.cluster)) {
      const int devices = aligned.mesh.size();
      for (int tp = 1; tp <= std::min(devices, 8); tp *= 2) {
        Execution execution{.tp = tp, .dp = devices / tp, .etp = tp};
        execution.sync = {SyncMode::round_trip, to_duration(Seconds(0.3 + 0.1 * tp))};
        execution.cost = {to_duration(Seconds(device_seconds * (1 + 0.03 * tp) / std::pow(devices, 0.85))),
                          Bytes::nearest((trains ? 42.0 / tp + 84.0 / devices : 14.0 / tp) * kGiB),
                          Bytes::nearest(16 * kGiB / tp)};
        for (const int first : aligned.first_devices) {
          execution.mesh = aligned.mesh.moved_to(first);
          rpc.candidates.push_back(execution);
        }
      }
    }
  }
  return scenario;
}

ScenarioFile search_example(const std::string& name, const std::vector<std::string>& overrides) {
  return example("search/" + name, overrides, Placements::searched);
}

search::Answer search_with(const std::string& strategy, const Scenario& scenario,
                           const search::SearchSettings& settings) {
  return search::find_best(scenario, search::Strategies().find(strategy), settings);
}

std::vector<search::Picks> random_plans(const search::Space& space, int count, std::uint64_t seed) {
  Random random(seed);
  const auto index_in = [&](const auto& list) {
    return random.between(0, static_cast<int>(list.size()) - 1);
  };
  std::vector<search::Picks> places(space.size());
  for (int rpc = 0; rpc < space.size(); ++rpc) {
    for (int shape = 0; shape < std::ssize(space.rpcs()[rpc].shapes); ++shape) {
      for (const int first : space.rpcs()[rpc].shapes[shape].first_devices)
        places[rpc].push_back({shape, first});
    }
  }
  std::vector plans(count, search::Picks(space.size()));
  for (search::Picks& plan : plans) {
    for (int rpc = 0; rpc < space.size(); ++rpc) {
      search::Pick& pick = plan[rpc] = places[rpc][index_in(places[rpc])];
      const search::Shape& shape = space.rpcs()[rpc].shapes[pick.shape];
      pick.layout = index_in(shape.layouts);
      pick.variant = index_in(space.variants(rpc, pick));
      pick.offload = random.between(0, shape.layouts[pick.layout].offloads - 1);
    }
  }
  return plans;
}

}  // namespace sim::test
