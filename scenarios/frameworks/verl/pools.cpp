// Which devices each of a job's models gets.
#include "scenarios/frameworks/verl/engines.h"
#include "scenarios/frameworks/verl/job.h"
#include "topology/cluster.h"

namespace sim::verl {
namespace {

/// Gives the nodes, and the devices of each.
std::pair<int, int> pool_of_the_engines(Job& job) {
  if (job.trainer != Trainer::separate_async)
    return {job.settings.count("rollout.nnodes", 1), job.settings.count("rollout.n_gpus_per_node", 8)};
  if (job.settings.count(rollout_key("nnodes"), 0, 0) == 0)
    throw job.settings.error_at(rollout_key("nnodes"), "separate_async needs nodes for its engines");
  return {
      job.settings.count(rollout_key("nnodes"), 0),
      job.settings.count(rollout_key("n_gpus_per_node"), job.settings.count("trainer.n_gpus_per_node", 8))};
}

}  // namespace

/// The trainers' pool, then generation's, the teacher's and the reward model's where they have their own.
void add_cluster(Job& job) {
  std::vector<std::pair<int, int>> pools{
      {job.settings.count("trainer.nnodes", 1), job.settings.count("trainer.n_gpus_per_node", 8)}};
  const bool is_split = generates_apart(job.trainer);
  if (is_split) pools.push_back(pool_of_the_engines(job));
  if (job.has_teacher)
    pools.emplace_back(job.settings.count("distillation.nnodes", 1),
                       job.settings.count("distillation.n_gpus_per_node", 8));
  const bool reward_has_pool =
      job.has_reward_model && job.settings.flag(job.reward + "enable_resource_pool", false);
  if (reward_has_pool)
    pools.emplace_back(job.settings.count(job.reward + "nnodes", 1),
                       job.settings.count(job.reward + "n_gpus_per_node", 8));
  std::vector<int> sizes;
  int devices = 0;
  int node = 0;
  for (const auto& [nodes, each] : pools) {
    if (devices + std::int64_t{nodes} * each > kMostDevices)
      throw job.settings.error_at("trainer.nnodes", fmt::format("the limit is {} devices", kMostDevices));
    sizes.push_back(nodes * each);
    devices += nodes * each;
    node = std::max(node, each);
  }
  const auto is_like_the_first = [&](const auto& pool) { return pool.second == pools.front().second; };
  if (pools.size() > 1 && (devices <= 8 || !std::all_of(pools.begin(), pools.end(), is_like_the_first))) {
    node = devices <= 8 ? devices : std::max(node, 8);
    job.draft.assume("cluster.devices_per_node", fmt::format("{}, with the pools side by side", node));
  }
  std::vector<Node> meshes;
  for (const int first : first_devices_of_pools(sizes, node)) {
    const int size = sizes[meshes.size()];
    meshes.push_back(pools.size() == 1 ? Node::text("all") : range_node(first, size));
    devices = std::max(devices, first + size);
  }
  job.trainers = sizes.front();
  job.draft.section("cluster").set("nodes", Node::integer(divide_rounding_up(devices, node)));
  set_unless(job.draft.section("cluster"), "devices_per_node", node, 8);
  job.trainer_mesh = meshes.front();
  job.generator_mesh = meshes[is_split ? 1 : 0];
  job.generators = is_split ? pools[1].first * pools[1].second : job.trainers;
  if (job.has_teacher) job.teacher_mesh = meshes[is_split ? 2 : 1];
  job.reward_mesh = reward_has_pool ? meshes.back() : job.trainer_mesh;
}

}  // namespace sim::verl
