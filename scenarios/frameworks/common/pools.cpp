#include "scenarios/frameworks/common/pools.h"

namespace sim {
namespace {

constexpr int kUsualNode = 8;

/// A pool on several nodes tells their size, unless it is spread thin because no whole nodes add up to it.
int devices_of_a_node(std::span<const PoolSize> trainers, std::int64_t devices) {
  const PoolSize& widest = *std::ranges::max_element(trainers, {}, &PoolSize::devices_per_node);
  const int each = widest.devices_per_node;
  const bool spans_nodes = std::ranges::any_of(
      trainers, [&](const PoolSize& pool) { return pool.nodes > 1 && pool.devices_per_node == each; });
  if (devices == widest.devices() || (spans_nodes && kUsualNode % each == 0)) return each;
  return devices <= kUsualNode ? static_cast<int>(devices) : std::max(each, kUsualNode);
}

}  // namespace

std::vector<int> lay_out_pools(std::span<const PoolSize> trainers, std::int64_t engine_devices,
                               Draft& draft) {
  std::vector<int> sizes;
  std::int64_t devices = 0;
  const auto add = [&](std::int64_t size) {
    if (size > kMostDevices - devices) throw BadValue("the limit is {} devices", kMostDevices);
    devices += size;
    sizes.push_back(static_cast<int>(size));
  };
  for (const PoolSize& pool : trainers) add(pool.devices());
  if (engine_devices > 0) add(engine_devices);
  const int node = devices_of_a_node(trainers, devices);
  if (std::ranges::count(trainers, node, &PoolSize::devices_per_node) == 0)
    draft.assume("cluster.devices_per_node", fmt::format("{}, with the pools side by side", node));
  std::vector<int> firsts = first_devices_of_pools(sizes, node);
  for (std::size_t pool = 0; pool < sizes.size(); ++pool)
    devices = std::max<std::int64_t>(devices, firsts[pool] + sizes[pool]);
  draft.section("cluster").set("nodes", Node::integer(divide_rounding_up(devices, node)));
  set_unless(draft.section("cluster"), "devices_per_node", node, kUsualNode);
  return firsts;
}

PoolSize pool_size_of(const Scenario& scenario, const Rpc& rpc) {
  const Mesh& mesh = rpc.placement->mesh;
  int each = std::min(mesh.size(), scenario.cluster.pool_of(mesh.first_device()).devices_per_node);
  while (mesh.size() % each != 0) --each;
  return {mesh.size() / each, each};
}

}  // namespace sim
