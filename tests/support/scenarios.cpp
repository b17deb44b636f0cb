#include "tests/support/scenarios.h"

#include <numeric>

#include "scenarios/format/placement.h"
#include "sim/base/document/source.h"

namespace sim::test {
namespace {

Mesh random_mesh(Random& random, int devices) {
  if (random.one_in(3)) return Mesh::range(0, devices);
  if (random.one_in(2)) return Mesh::range(random.pick({0, devices / 2}), devices / 2);
  std::vector<DeviceRun> runs;
  for (int count = random.between(1, 3); count > 0; --count) {
    const int first = random.between(0, devices - 1);
    runs.push_back({first, random.between(first + 1, std::min(devices, first + 4))});
  }
  return Mesh(runs);
}

Bytes gibibytes(int count) { return Bytes::nearest(count * kGiB); }

}  // namespace

ScenarioFile parse(const std::string& yaml, const std::vector<std::string>& overrides,
                   Placements placements) {
  return read_scenario(parse_yaml(decode_source("test.yaml", yaml)), overrides, placements);
}

ScenarioFile example(const std::string& name, const std::vector<std::string>& overrides,
                     Placements placements) {
  return read_scenario(parse_yaml(read_source(SIM_ROOT "/scenarios/examples/" + name + ".yaml")), overrides,
                       placements);
}

std::string file_text(const std::string& path_from_root) {
  return read_source(SIM_ROOT "/" + path_from_root)->text;
}

Execution random_given_execution(Random& random, int devices, RpcType type) {
  using std::chrono::seconds;
  Execution execution =
      default_execution(type, random.one_in(2) ? std::optional(Backend::megatron) : std::nullopt);
  execution.mesh = random_mesh(random, devices);
  execution.etp = execution.tp = execution.mesh.size() % 2 == 0 && random.one_in(4) ? 2 : 1;
  execution.dp = execution.mesh.size() / execution.tp;
  execution.offload = random.one_in(2) ? kOffloadAll : Offload();
  execution.sync = {random.one_in(4) ? SyncMode::round_trip : SyncMode::push, seconds(random.between(0, 2))};
  execution.cost = {seconds(random.between(1, 6)), gibibytes(random.between(0, 25)),
                    gibibytes(random.between(0, 30))};
  return execution;
}

Scenario random_given_scenario(Random& random, int most_rpcs) {
  Scenario scenario{.models = {{"a"}, {"b"}, {"c"}}, .iterations = random.between(1, 12)};
  const Device device = find_device_preset("h100-80gb").device;
  scenario.cluster.pools = {
      {.device = device, .nodes = 2, .devices_per_node = 4, .host_memory = gibibytes(200)},
      {.device = device, .nodes = random.between(1, 2), .devices_per_node = 2}};
  const int count = random.between(1, most_rpcs);
  // File order is not the order of the DAG.
  std::vector<int> depths(count);
  for (int& depth : depths) depth = random.between(0, 3);
  std::vector<bool> trained(scenario.models.size());
  for (int index = 0; index < count; ++index) {
    Rpc rpc{.name = fmt::format("r{}", index),
            .type = random.pick({RpcType::generate, RpcType::infer, RpcType::train, RpcType::train})};
    for (int other = 0; other < count; ++other) {
      if (depths[other] < depths[index] && !random.one_in(3)) rpc.after.push_back(other);
    }
    if (random.one_in(10)) {
      rpc.type = RpcType::host;
      rpc.host_time = std::chrono::seconds(random.between(1, 6));
    } else {
      rpc.model = random.pick({0, 0, 1, 2});
      if (rpc.type == RpcType::train && trained[rpc.model]) rpc.type = RpcType::infer;
      if (rpc.type == RpcType::train) trained[rpc.model] = true;
      if (rpc.type != RpcType::train) rpc.staleness = random.pick({0, 0, 0, 1, 2});
      rpc.placement = random_given_execution(random, scenario.cluster.devices(), rpc.type);
    }
    scenario.rpcs.push_back(std::move(rpc));
  }
  return scenario;
}

}  // namespace sim::test
