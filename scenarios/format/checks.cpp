#include "scenarios/format/checks.h"

#include "scenarios/copies.h"
#include "scenarios/legal_layouts.h"
#include "scenarios/rpc_graph.h"

namespace sim {
namespace {

/// The figures that an estimate on `mesh` needs, which a device without a preset may lack.
void check_device_figures(const Field& root, const Cluster& cluster, const Mesh& mesh) {
  const Field section = root.at({"cluster"});
  for (int index = 0; index < std::ssize(cluster.pools); ++index) {
    if (!mesh.overlaps(cluster.devices_of(index))) continue;
    const Pool& pool = cluster.pools[index];
    const Field field = section.has("pools") ? section.at({"pools"}).items()[index] : section;
    const auto require = [](const Field& key, double figure) {
      if (figure == 0 && key.ok())
        key.error("this key is required to estimate costs on a device without a preset");
    };
    require(field.at({"device", "bf16_flops"}), pool.device.bf16_flops.per_second);
    require(field.at({"device", "memory_bandwidth"}), pool.device.memory_bandwidth.per_second);
    require(field.at({"device", "scale_up_bandwidth"}), pool.device.scale_up_bandwidth.per_second);
    require(field.at({"device", "host_bandwidth"}), pool.device.host_bandwidth.per_second);
    if (cluster.locate(cluster.devices() - 1).domain > 0)
      require(field.at({"network"}), pool.network.per_second);
  }
}

void check_workload_for_estimate(const Field& root, const Rpc& rpc) {
  const Workload& workload = rpc.workload;
  const auto place_of = [&](std::string_view key) {
    const Field own = root.at({"rpcs", rpc.name});
    return own.has("workload") && own.at({"workload"}).has(key) ? own.at({"workload", key})
                                                                : root.at({"workload", key});
  };
  const auto require = [&](bool holds, std::string_view key, const std::string& message) {
    if (const Field field = place_of(key); !holds && field.ok()) field.error(message);
  };
  const std::string missing = fmt::format("this key is required to estimate {}", rpc.name);
  require(workload.prompts > 0, "prompts", missing);
  require(workload.prompt_length.has_value(), "prompt_length", missing);
  require(workload.response_length.has_value(), "response_length", missing);
  if (rpc.type == RpcType::generate && workload.response_length) {
    require(workload.response_length->max > 0, "response_length",
            fmt::format("{} has nothing to generate; use 1 or more", rpc.name));
  }
  if (rpc.type == RpcType::train && workload.sequences() % workload.minibatches != 0) {
    int fewer = workload.minibatches;
    while (workload.sequences() % fewer != 0) --fewer;
    require(false, "minibatches",
            fmt::format("{} does not divide the {} sequences of a step; use {}", workload.minibatches,
                        workload.sequences(), fewer));
  }
}

void check_follower(const Field& root, const Scenario& scenario, const Copies& copies, int copy,
                    const RpcGraph& graph) {
  const Rpc& named = scenario.rpcs[copies[copy].first_rpc];
  const Rpc& trainer = scenario.rpcs[graph.trainer_of(named.model)];
  const std::vector<const Execution*> executions = placements_of(scenario);
  const Execution& follower = *executions[copies[copy].first_rpc];
  const Execution& master = *executions[graph.trainer_of(named.model)];
  for (int rpc = 0; rpc < std::ssize(scenario.rpcs); ++rpc) {
    if (copies.copy_of(rpc) == copy && follower.sync.mode == SyncMode::round_trip &&
        scenario.rpcs[rpc].staleness > 0) {
      root.at({"rpcs", scenario.rpcs[rpc].name, "staleness"})
          .error(fmt::format("under round_trip sync the weights leave before each training step, so none can "
                             "be stale; use 0, or set placement.{}.sync.mode to push",
                             named.name));
    }
  }
  if (follower.sync.time) return;
  const Field time = root.at({"placement", named.name, "sync", "time"});
  const ModelShape& shape = scenario.shape_of(named);
  if (!shape.known()) {
    time.error(
        fmt::format("{} needs its weights synced from {}, and {} has no shape to estimate that from; give "
                    "the time, such as sync: {{time: 1s}}",
                    named.name, trainer.name, shape.name));
  } else if (layers_per_virtual_stage(follower, shape.layers).empty() ||
             layers_per_virtual_stage(master, shape.layers).empty()) {
    time.error(
        fmt::format("to estimate this sync, the stages of {} and {} must divide the {} layers; give "
                    "stage_layers, or the time",
                    named.name, trainer.name, shape.layers));
  } else {
    check_device_figures(root, scenario.cluster, follower.mesh.united(master.mesh));
  }
}

/// An engine refuses a longer context than the model's config has, unless its RoPE is scaled or the check is
/// turned off: see vLLM's _get_and_verify_max_len, and verl's
/// workers/rollout/vllm_rollout/vllm_async_server.py.
void warn_of_long_context(const Field& entry, const ModelShape& shape, const Rpc& rpc,
                          const Execution& execution) {
  if (rpc.type != RpcType::generate || !is_engine(execution.backend) || shape.max_positions == 0) return;
  const int context = std::max(execution.max_model_len, rpc.workload.longest_sequence());
  if (context <= shape.max_positions) return;
  entry.at({"max_model_len"})
      .warn(fmt::format(
          "a context of {0} tokens is above the {1} positions of {2}, and an engine may refuse to start; "
          "keep it to {1}, or raise the model's max_positions if its config is extended",
          context, shape.max_positions, shape.name));
}

/// The layout is legal, but may not be if the fp8 checkpoint, of which nothing is known, has blocks.
void warn_of_unknown_fp8(const Field& entry, const Scenario& scenario, const Rpc& rpc,
                         const Execution& execution) {
  if (execution.precision != Precision::fp8) return;
  LayoutRules rules = layout_rules_for(scenario, rpc, execution);
  if (rules.fp8_in_blocks) return;
  rules.fp8_in_blocks = true;
  for (const Illegality& rule : check_layout(scenario.shape_of(rpc), execution, rpc.type, {}, rules)) {
    entry.at({rule.key})
        .warn(fmt::format("say whether the checkpoint has blocks, with models.{}.fp8_blocks. If it has: {}",
                          scenario.models[rpc.model].role, rule.reason));
  }
}

void report_errors(const Field& entry, const std::vector<Illegality>& broken) {
  for (const Illegality& rule : broken) entry.at({rule.key}).error(rule.reason);
}

/// Reports what an estimate would lack, and says whether the layout can still be judged.
bool check_can_estimate(const Field& root, const Field& entry, const Scenario& scenario, const Rpc& rpc,
                        const Execution& execution) {
  if (!root.at({"models", scenario.models[rpc.model].role}).ok()) return false;
  const ModelShape& shape = scenario.shape_of(rpc);
  if (!shape.known()) {
    entry.at({"cost"}).error(fmt::format(
        "{} has no shape to estimate from; give a cost, such as {{time: 4s}}, or give the model a preset",
        shape.name));
    return false;
  }
  check_device_figures(root, scenario.cluster, execution.mesh);
  if (root.at({"workload"}).ok()) check_workload_for_estimate(root, rpc);
  const std::vector<Illegality> unable = check_backend(
      shape, scenario.cluster.pool_of(execution.mesh.first_device()).device, execution, rpc.type);
  report_errors(entry, unable);
  return std::ranges::count(unable, "backend", &Illegality::key) == 0;
}

}  // namespace

bool check_execution(const Field& root, const Field& entry, const Scenario& scenario, const Rpc& rpc,
                     const Execution& execution, IllegalLayouts illegal) {
  std::vector<Illegality> broken = check_grid(execution);
  if (execution.cost) {
    report_errors(entry, broken);
    if (!execution.offload.empty() && execution.offload != kOffloadAll) {
      entry.at({"offload"})
          .error("a given cost does not say what its static memory is made of; use true or false");
    }
    return true;
  }
  if (check_can_estimate(root, entry, scenario, rpc, execution)) {
    const bool workload_ok = root.at({"workload"}).ok() && root.at({"rpcs", rpc.name}).ok();
    std::ranges::move(why_illegal(scenario, rpc, execution, workload_ok ? rpc.workload : Workload()),
                      std::back_inserter(broken));
    warn_of_long_context(entry, scenario.shape_of(rpc), rpc, execution);
    if (broken.empty()) warn_of_unknown_fp8(entry, scenario, rpc, execution);
  }
  if (illegal == IllegalLayouts::refuse) {
    report_errors(entry, broken);
    return true;
  }
  for (const Illegality& rule : broken) entry.at({rule.key}).warn("this layout is illegal: " + rule.reason);
  return broken.empty();
}

void check_unplaced_rpc(const Field& root, const Scenario& scenario, const Rpc& rpc) {
  const Model& model = scenario.models[rpc.model];
  const Field role = root.at({"models", model.role});
  if (!model.shape.known()) {
    if (role.ok())
      role.error(
          fmt::format("{} has no placement, and this model has no shape to estimate it from; give a preset, "
                      "or give the RPC a cost",
                      rpc.name));
    return;
  }
  if (rpc.type == RpcType::generate && model.shape.head == Head::value)
    role.error(fmt::format("it has a value head, so {} cannot generate; give it head: lm", rpc.name));
  check_device_figures(root, scenario.cluster, Mesh::range(0, scenario.cluster.devices()));
  check_workload_for_estimate(root, rpc);
}

void check_copies(const Field& root, const Scenario& scenario) {
  const RpcGraph graph(scenario);
  const std::vector<const Execution*> executions = placements_of(scenario);
  const Copies copies(scenario);
  for (int copy = 0; copy < copies.size(); ++copy) {
    if (copies.is_follower(copy)) check_follower(root, scenario, copies, copy, graph);
  }
  for (int rpc = 0; rpc < std::ssize(scenario.rpcs); ++rpc) {
    if (executions[rpc] == nullptr) continue;
    const Field entry = root.at({"placement", scenario.rpcs[rpc].name});
    const int copy = copies.copy_of(rpc);
    if (entry.has("sync") && !copies.names_follower(rpc)) {
      const std::string& first = scenario.rpcs[copies[copy].first_rpc].name;
      entry.at({"sync"}).warn(
          "has no effect: " +
          (copies.is_follower(copy)
               ? fmt::format("this RPC shares the copy of {0}, which takes sync from placement.{0}", first)
           : copies[copy].master < 0 ? "the model is not trained"
                                     : "this RPC uses the trainer's own copy, which needs no sync"));
    }
    if (executions[rpc]->offload == copies[copy].offload) continue;
    std::vector<std::string> keepers;
    for (int other = 0; other < std::ssize(scenario.rpcs); ++other) {
      if (copies.copy_of(other) == copy && executions[other]->offload != executions[rpc]->offload)
        keepers.push_back(scenario.rpcs[other].name);
    }
    entry.at({"offload"})
        .warn(fmt::format(
            "this RPC shares its copy with {}, and a copy is offloaded only as far as all its RPCs say so",
            fmt::join(keepers, ", ")));
  }
}

}  // namespace sim
