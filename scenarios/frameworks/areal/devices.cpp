#include "scenarios/frameworks/areal/devices.h"

#include <numeric>

#include "scenarios/frameworks/areal/allocation.h"
#include "topology/cluster.h"

namespace sim::areal {
namespace {

class Allocator {
 public:
  Allocator(Settings& settings, Draft& draft) : s_(settings), draft_(draft) {}

  /// An engine's own string wins over allocation_mode.
  Engines allocate(bool has_reference, bool has_critic) {
    const bool is_per_engine = !s_.text("actor.backend").empty();
    int devices = 0;
    if (!is_per_engine && s_.text("allocation_mode").empty())
      throw s_.error_at("actor.backend", "expected this key, or allocation_mode, as in fsdp:d4");
    for (const Engine& engine : is_per_engine ? std::vector<Engine>() : engines_at("allocation_mode")) {
      engines_.emplace(
          is_engine(engine.execution.backend) ? "rollout" : (engine.name.empty() ? "actor" : engine.name),
          engine.execution);
      devices = engine.execution.mesh.last_device() + 1;
    }
    s_.raw("allocation_mode");
    // See _is_v1_awex_colocate in trainer/rl_trainer.py.
    const bool has_awex = s_.text("actor._version", "v1") == "v1" && sync_mode(s_) == "awex";
    std::vector<std::string> apart;
    std::vector<std::pair<std::string, std::string>> joining;
    for (const std::string role : {"actor", "rollout", "critic", "ref"}) {
      if (engines_.contains(role) || (role == "ref" && !has_reference) || (role == "critic" && !has_critic))
        continue;
      engines_.emplace(role, engine_of(role));
      // The old launchers keep every trainer on the actor's devices. awex colocates whatever the strategy
      // says.
      const bool shares = s_.text(role + ".scheduling_strategy.type",
                                  is_per_engine ? "separation" : "colocation") == "colocation";
      const std::string target = s_.text(role + ".scheduling_strategy.target", "actor");
      if (role == "rollout" && has_awex) {
        joining.emplace_back(role, "actor");
      } else if (shares && role != "actor") {
        joining.emplace_back(role, target);
      } else {
        apart.push_back(role);
      }
    }
    if (!engines_.contains("actor") || !is_engine(engines_.at("rollout").backend))
      throw s_.error_at("rollout.backend", "expected sglang or vllm");
    const int node = s_.count("cluster.n_gpus_per_node", 8);
    place_apart(apart, devices, node);
    join(std::move(joining));
    for (const auto& [role, execution] : engines_)
      devices = std::max(devices, execution.mesh.last_device() + 1);
    draft_.section("cluster").set("nodes", Node::integer(nodes_for(devices, node)));
    set_unless(draft_.section("cluster"), "devices_per_node", node, 8);
    return std::move(engines_);
  }

 private:
  std::vector<Engine> engines_at(const std::string& key) {
    try {
      return parse_allocation(s_.text(key));
    } catch (const BadValue& error) {
      throw s_.error_at(key, error.what());
    }
  }

  /// The reference and the critic fall back to the actor's.
  Execution engine_of(const std::string& role) {
    const std::string key = role + ".backend";
    if (s_.text(key).empty()) {
      if (role == "rollout" || role == "actor")
        throw s_.error_at(key, "an RL job needs this engine; a job without generation is not imported");
      return engines_.at("actor");
    }
    const std::vector<Engine> parsed = engines_at(key);
    if (parsed.size() > 1) throw s_.error_at(key, "this key holds one engine, with no + or |");
    return parsed.front().execution;
  }

  /// No engine spans more nodes than it must, unless the cluster has no room for that.
  void place_apart(const std::vector<std::string>& roles, int first_free, int node) {
    std::vector<int> sizes{first_free};
    for (const std::string& role : roles) sizes.push_back(engines_.at(role).mesh.size());
    std::vector<int> firsts = first_devices_of_pools(sizes, node);
    const std::int64_t devices = std::int64_t{s_.count("cluster.n_nodes", kMostDevices)} * node;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (firsts[index] + sizes[index] > devices)
        std::exclusive_scan(sizes.begin(), sizes.end(), firsts.begin(), 0);
    }
    for (std::size_t index = 0; index < roles.size(); ++index) {
      Mesh& mesh = engines_.at(roles[index]).mesh;
      mesh = mesh.moved_to(firsts[index + 1]);
    }
  }

  /// Moves each role to its target's devices, once the target is in its own place.
  void join(std::vector<std::pair<std::string, std::string>> waiting) {
    while (!waiting.empty()) {
      const auto next = std::ranges::find_if(waiting, [&](const auto& one) {
        return engines_.contains(one.second) &&
               std::ranges::none_of(waiting, [&](const auto& other) { return other.first == one.second; });
      });
      if (next == waiting.end())
        throw s_.error_at(waiting.front().first + ".scheduling_strategy.target",
                          "expected another engine of this job: actor, critic, ref or rollout");
      Mesh& mesh = engines_.at(next->first).mesh;
      mesh = mesh.moved_to(engines_.at(next->second).mesh.first_device());
      waiting.erase(next);
    }
  }

  /// The schedulers for Slurm and Ray ask for what the engines need, and never read cluster.n_nodes: see
  /// infra/scheduler/.
  int nodes_for(int devices, int node) {
    const auto needed = static_cast<int>(divide_rounding_up(devices, node));
    const int nodes = s_.count("cluster.n_nodes", needed);
    if (nodes >= needed) return nodes;
    if (!mentions(s_.text("scheduler.type"), {"^slurm$", "^ray$"}))
      throw s_.error_at("cluster.n_nodes",
                        fmt::format("the engines need {} GPUs, and the cluster has {}; engines that run on "
                                    "one GPU at the same time are not modelled",
                                    devices, std::int64_t{nodes} * node));
    draft_.note(fmt::format("the engines take {} nodes, though cluster.n_nodes is {}", needed, nodes));
    return needed;
  }

  Settings& s_;
  Draft& draft_;
  Engines engines_;
};

}  // namespace

Engines allocate_engines(Settings& settings, Draft& draft, bool has_reference, bool has_critic) {
  return Allocator(settings, draft).allocate(has_reference, has_critic);
}

}  // namespace sim::areal
