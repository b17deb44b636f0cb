// What prime-rl's settings can express, from its configs at 559b447 and at its release tags.
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/prime_rl/behaviour.h"
#include "scenarios/frameworks/prime_rl/prime_rl.h"

namespace sim::prime_rl {
namespace {

constexpr Release kOptimizerOffload{0, 4};

/// It is 0 for a job on one node. Beyond that, Slurm's template deals out whole nodes, and starts each engine
/// within one: see templates/multi_node_rl.sbatch.j2.
int devices_dealt_at_once(const RpcToLaunch& rpc) {
  const Cluster& cluster = rpc.scenario.cluster;
  return cluster.nodes() > 1 ? cluster.pools.front().devices_per_node : 0;
}

bool has_experts(const RpcToLaunch& rpc) { return rpc.scenario.shape_of(rpc.rpc).experts > 0; }

std::string_view generation_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const int node = devices_dealt_at_once(rpc);
  return first_broken({
      {e.backend != Backend::vllm, "it generates only with vLLM"},
      {e.pp > 1, "its engines have no pp"},
      {e.ep > 1 && rpc.before({0, 5}), "its engines have no ep before 0.5"},
      {node > 0 && e.tp > node && (!e.attention_dp || e.ep == 1),
       "an engine that spans nodes needs attention_dp and ep"},
      {node > 0 && e.attention_dp && node % e.attention_tp != 0, "its attention_tp lies within a node"},
      {!e.offload.empty(), "its engines have no offload"},
      {e.routing == Routing::round_robin,
       "it keeps a prompt's samples together, so it has no routing: round_robin"},
  });
}

std::string_view trainer_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const bool has_a_later_setting =
      e.cp > 1 || e.ep > 1 || e.cpu_optimizer || trains_16_bit_weights(rpc) || offloads_activations(rpc);
  return first_broken({
      {e.backend != Backend::fsdp, "it trains only with FSDP"},
      {e.fsdp_version == 1, "it needs fsdp_version: 2"},
      {e.tp > 1 || e.pp > 1 || e.vpp > 1, "its trainer has no tp or pp"},
      {e.ep > 1 && (e.ep % e.cp != 0 || e.shard_size % e.ep != 0),
       "its ep is a multiple of cp, and divides shard_size"},
      {e.shard_size % e.cp != 0, "its shard_size is a multiple of cp"},
      {e.zero < 2, "it always shards the weights"},
      {e.padded, "it always packs its sequences"},
      {e.mlp_chunk > 0, "it has no mlp_chunk"},
      {has_a_later_setting && rpc.before({0, 2}),
       "it has no cp, ep, cpu_optimizer, master_precision or activation_offload before 0.2"},
      {e.logits_chunk > 0 && rpc.before({0, 3}), "it has no logits_chunk before 0.3"},
      {rpc.trains() && !e.recompute.parts.empty() && rpc.before({0, 5}),
       "it recomputes only whole layers before 0.5"},
      {e.cp > 1 && e.cp_mode != ContextMode::ring && rpc.before({0, 6}), "it needs cp_mode: ring before 0.6"},
      {rpc.trains() && !e.offload.without({ModelState::optimizer}).empty(), "it offloads only the optimizer"},
      {rpc.trains() && !e.offload.empty() && rpc.before(kOptimizerOffload), "it has no offload before 0.4"},
  });
}

std::string_view why_not(const RpcToLaunch& rpc) {
  if (const std::string_view why = engine_and_trainer_rules(rpc); !why.empty()) return why;
  const int node = devices_dealt_at_once(rpc);
  return first_reason({
      rpc.generates() ? generation_rules(rpc) : trainer_rules(rpc),
      first_broken({{node > 0 && rpc.execution.mesh.size() % node != 0,
                     "beyond one node, it gives the trainer and the engines whole nodes"}}),
  });
}

/// vLLM spreads a model's experts over all data-parallel ranks of a server. On one node there is one server,
/// and on several, ep joins a node's engines into one.
std::string_view why_engine_is_changed(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const int node = devices_dealt_at_once(rpc);
  return first_broken({
      {node == 0 && has_experts(rpc) && e.dp > 1, "on one node, a model with experts has one replica"},
      {node > 0 && e.ep > 1 && e.tp % node != 0, "beyond one node, an engine's ep covers whole nodes"},
      {e.attention_dp && e.tp > 1 && (!has_experts(rpc) || (node > 0 && e.ep == 1)),
       "its attention_dp needs experts, and beyond one node ep"},
  });
}

/// See apply_ac in trainer/model.py.
std::string_view why_trainer_is_changed(const RpcToLaunch& rpc) {
  const Recompute& recompute = rpc.execution.recompute;
  const int layers = rpc.scenario.shape_of(rpc.rpc).layers;
  const int whole = std::min(recompute.whole_layers, layers);
  return first_broken({
      {whole > 0 && divide_rounding_up(layers, recompute_interval(layers, whole)) != whole,
       "it recomputes every layer, or every second, third and so on"},
      {!recompute.parts.without({LayerPart::norm, LayerPart::mlp, LayerPart::moe}).empty(),
       "of a layer's parts it recomputes only norm, mlp and moe"},
  });
}

std::string_view why_changed(const RpcToLaunch& rpc) {
  if (rpc.generates()) return why_engine_is_changed(rpc);
  return rpc.trains() ? why_trainer_is_changed(rpc) : std::string_view();
}

/// The trainer and the engines are separate programs, each with its own devices.
Tie tie(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  return on_same_side(a, b) ? tie_in_two_pools(scenario, a, b) : Tie::separate_meshes;
}

/// See orchestrator/dispatcher.py, and the pause in inference/vllm/server.py.
std::string_view why_not_stream(const StreamToLaunch& job) {
  const Stream& stream = job.stream;
  return first_broken({
      {job.is_colocated, "its stream needs devices of its own"},
      {takes_other_than(Take::ready, stream), "it needs take: ready"},
      {syncs_other_than({AtSync::keep}, stream), "it needs at_sync: keep"},
      {stream.fetches > 1, "it needs fetches: 1"},
  });
}

/// optim_cpu_offload parks the optimizer's state between steps.
OffloadLevels offload_levels(const Release& release, RpcType type, Backend /*backend*/, bool is_trained) {
  if (type == RpcType::generate || !is_trained || release < kOptimizerOffload) return {Offload()};
  return {Offload(), Offload{ModelState::optimizer}};
}

/// Its trainer has one model, and takes the log-probabilities of the old policy from the engines.
std::string_view why_not_job(const Scenario& scenario) {
  const Roles roles(scenario);
  if (roles.generate == nullptr || roles.train == nullptr) return {};
  return first_broken({
      {roles.train_critic != nullptr, "it has no critic"},
      {roles.ref_log_prob != nullptr, "it has no reference"},
      {roles.reward != nullptr, "it has no reward model"},
      {roles.generate_baseline != nullptr, "it generates no baseline"},
      {roles.train->workload.epochs > 1, "it needs epochs: 1"},
      {roles.old_log_prob != nullptr,
       "it has no old_log_prob; list generate and train under rpcs, in place of algorithm"},
  });
}

}  // namespace

constexpr Framework kDescription{
    .name = "prime-rl",
    .title = "prime-rl",
    .releases = kReleases,
    .behave = behave,
    .habits = {.trainer = Backend::fsdp, .offload_levels = offload_levels},
    .rules = {.why_not = why_not,
              .why_changed = why_changed,
              .tie = tie,
              .why_not_stream = why_not_stream,
              .why_not_job = why_not_job},
    .importer = Importer{import_job, recognise},
    .exporter =
        Exporter{.add_overrides = add_overrides, .read_back = read_back, .overrides_after = overrides_after},
    .log_reader =
        LogReader{read_steps,
                  "there is no row with time/forward_backward, and no line such as `Step 2 | 1m 5s | "
                  "Loss`; give the metrics.jsonl of the run's folder"},
};

}  // namespace sim::prime_rl
