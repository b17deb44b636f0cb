// What NeMo RL's settings can express, from its source at 7ea279a and its release tags.
#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/nemo_rl/behaviour.h"
#include "scenarios/frameworks/nemo_rl/nemo_rl.h"

namespace sim::nemo_rl {
namespace {

/// NeMo RL can also generate with Megatron.
std::string_view generation_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {e.backend == Backend::trtllm && rpc.before(kAfterTheLastTag),
       "it has no TensorRT-LLM backend up to 0.7.0"},
      {e.backend == Backend::sglang && rpc.before({0, 6}), "it has no SGLang backend before 0.6"},
      {e.routing == Routing::least_loaded, "it has no routing: least_loaded"},
  });
}

std::string_view fsdp_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {e.pp > 1 || e.vpp > 1, "its FSDP backend has no pp"},
      {e.cp > 1 && e.cp_mode != ContextMode::ring, "its FSDP backend needs cp_mode: ring"},
      {e.cp > 1 && e.tp > 1 && e.sequence_parallel, "its FSDP backend has no sequence_parallel beside cp"},
      {e.zero < 3, "its FSDP backend always shards the weights"},
      {recomputes_in_part(rpc), "its FSDP backend recomputes every layer or none"},
      {e.mlp_chunk > 0, "it has no mlp_chunk"},
      {e.fsdp_version == 1 && !rpc.before({0, 3}), "it needs fsdp_version: 2 from 0.3"},
      {e.fsdp_version == 2 && rpc.before({0, 2}), "it needs fsdp_version: 1 before 0.2"},
      {trains_16_bit_weights(rpc), "it needs master_precision: fp32"},
      {offloads_activations(rpc), "its FSDP backend has no activation_offload"},
  });
}

/// See models/megatron/setup.py.
std::string_view megatron_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const std::string_view why = first_broken({
      {e.vpp > 1, "it has no vpp"},
      {e.cp > 1 && e.padded, "its Megatron backend has cp only for packed sequences"},
      {is_of_a_reward_model(rpc.scenario, rpc.rpc), "it runs a reward model on FSDP"},
  });
  return first_reason({megatron_core_rules(rpc), why});
}

std::string_view why_not(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (e.sync.mode != SyncMode::push) return "it only pushes weights";
  if (e.backend == Backend::megatron && rpc.before({0, 3})) return "it has no Megatron backend before 0.3";
  if (rpc.generates()) return first_reason({generation_rules(rpc), common_engine_rules(e)});
  if (is_engine(e.backend)) return "it infers with the trainer's backend";
  if (e.logits_chunk > 0 && rpc.before({0, 4})) return "it has no logits_chunk before 0.4";
  if (e.entropy == true) return "it estimates the entropy from the log-probabilities";
  return e.backend == Backend::fsdp ? fsdp_rules(rpc) : megatron_rules(rpc);
}

/// See `setup` in algorithms/grpo.py. A reward model takes whole nodes too, but may use only some of their
/// devices.
bool splits_a_node(const RpcToLaunch& rpc) {
  const Mesh& mesh = rpc.execution.mesh;
  if (mesh.empty() || rpc.scenario.cluster.nodes() == 1) return false;
  const int node = rpc.scenario.cluster.pool_of(mesh.first_device()).devices_per_node;
  return mesh.size() % node != 0 && (mesh.size() > node || !is_of_a_reward_model(rpc.scenario, rpc.rpc));
}

bool has_uneven_middle_stages(const Execution& e, int layers) {
  if (e.pp == 1 || e.stage_layers == StageSplit() || layers_per_virtual_stage(e, layers).empty())
    return false;
  return megatron_stage_settings(e, layers).size() == 1;
}

std::string_view why_engine_is_changed(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const bool is_vllm = e.backend == Backend::vllm;
  const bool is_asynchronous =
      rpc.rpc.stream || rpc.rpc.staleness > 0 || e.pp > 1 || e.routing == Routing::round_robin;
  return first_broken({
      {e.attention_dp && e.tp > 1 && (!is_vllm || e.ep == 1 || is_asynchronous),
       "it has attention_dp only with ep, on vLLM's synchronous engine"},
      {is_vllm && e.pp > 1 && e.routing == Routing::split, "with pp it needs routing: round_robin"},
      {e.backend == Backend::trtllm && e.pp > 1, "its TensorRT-LLM backend has no pp"},
      {e.backend == Backend::sglang && !e.prefix_cache, "its SGLang backend always has a prefix_cache"},
  });
}

/// These are the settings that models/policy/__init__.py has no key for.
std::string_view why_changed(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (splits_a_node(rpc)) return "beyond one node, each of its pools takes whole nodes";
  if (rpc.generates()) return why_engine_is_changed(rpc);
  const bool is_fsdp = e.backend == Backend::fsdp;
  const bool recomputes_some_layers = e.recompute.whole_layers > 0 && recomputes_in_part(rpc);
  return first_broken({
      {e.micro_tokens == 0 && e.micro_batch > 1 && !e.padded,
       "it pads a micro_batch, and packs only micro_tokens"},
      {recomputes_some_layers, "it recomputes no number of layers but all"},
      {has_uneven_middle_stages(e, rpc.scenario.shape_of(rpc.rpc).layers),
       "it sets the layers of only the first and the last stage"},
      {!is_fsdp && e.shard_ranks() != e.dp * e.cp, "its Megatron backend has no shard_size"},
      {is_fsdp && e.shard_ranks() % e.cp != 0, "its shard_size is a multiple of cp"},
      {is_fsdp && rpc.scenario.shape_of(rpc.rpc).experts > 0 && e.etp != (e.ep > 1 ? 1 : e.tp),
       "its FSDP backend splits experts by ep, or else by tp"},
      {is_fsdp && rpc.trains() && e.logits_chunk > 0, "its FSDP backend has no logits_chunk in training"},
  });
}

/// A reward model is an environment with devices of its own. SGLang syncs only where it is colocated.
Tie tie(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  if (a.model != b.model && (is_of_a_reward_model(scenario, a) || is_of_a_reward_model(scenario, b)))
    return Tie::separate_meshes;
  if (one_generates_ahead(a, b)) return Tie::separate_meshes;
  const Rpc& generate = a.type == RpcType::generate ? a : b;
  if (!on_same_side(a, b) && generate.placement && generate.placement->backend == Backend::sglang)
    return Tie::same_mesh;
  return tie_in_two_pools(scenario, a, b);
}

/// The reference runs in the actor's worker, under the same config.
SharedSettings shared_settings(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  if (a.type == RpcType::generate || b.type == RpcType::generate) return {};
  if (a.model != b.model &&
      (scenario.shape_of(a).head == Head::value || scenario.shape_of(b).head == Head::value))
    return {};
  SharedSettings shared{Shared::backend, Shared::megatron_grid, Shared::deepspeed_grid,
                        Shared::micro_batch_unit, Shared::cpu_optimizer};
  const auto is_on_fsdp = [](const Rpc& rpc) {
    return rpc.placement && rpc.placement->backend == Backend::fsdp;
  };
  if (a.type == b.type) shared.insert(Shared::micro_batch_size);
  if (a.type == b.type || !(is_on_fsdp(a) || is_on_fsdp(b))) shared.insert(Shared::logits_chunk);
  return shared;
}

/// A trainer that is apart keeps its weights. From 0.5 offload_optimizer_for_logprob chooses whether the rest
/// leaves, and that choice stays as the scenario has it.
Offload offload_of_a_trainer_apart(const RpcToLaunch& rpc, const Rpc& train) {
  const Offload own = train.placement ? train.placement->offload : kOffloadAll;
  const bool always_parks = rpc.before({0, 5});
  if (!own.contains(ModelState::weights) && (!always_parks || own.contains(ModelState::optimizer)))
    return own;
  return always_parks ? Offload{ModelState::gradients, ModelState::optimizer} : Offload();
}

/// See refit_policy_generation in algorithms/grpo.py, and ppo_train in algorithms/ppo.py.
std::optional<Offload> forced_offload(const RpcToLaunch& rpc, bool is_colocated) {
  const std::optional<std::pair<int, int>> actor = generator_and_trainer(rpc.scenario);
  if (!actor) return std::nullopt;
  if (is_of_a_reward_model(rpc.scenario, rpc.rpc)) return Offload();
  if (rpc.generates()) return is_colocated ? kOffloadAll : Offload();
  const Rpc& train = rpc.scenario.rpcs[actor->second];
  if (is_colocated || rpc.rpc.model != train.model || has_critic(rpc.scenario)) return kOffloadAll;
  return offload_of_a_trainer_apart(rpc, train);
}

std::string_view why_not_job(const Scenario& scenario) {
  const Roles roles(scenario);
  if (roles.generate == nullptr || roles.train == nullptr) return {};
  const bool is_ppo = roles.train_critic != nullptr;
  const Release& release = scenario.software.framework;
  const Workload& trained = roles.train->workload;
  return first_broken({
      {roles.generate_baseline != nullptr, "it has no second generate RPC"},
      {is_ppo && release < Release{0, 7}, "it has no critic before 0.7"},
      {!is_ppo && trained.epochs > 1, "without a critic it takes one epoch over a batch"},
      {roles.ref_log_prob == nullptr && release < Release{0, 6}, "it always runs a reference before 0.6"},
      {roles.ref_log_prob != nullptr &&
           !have_one_architecture(scenario.shape_of(*roles.ref_log_prob), scenario.shape_of(*roles.train)),
       "its reference is a copy of the actor"},
      {roles.old_log_prob == nullptr && (release < Release{0, 7} || is_ppo || trained.minibatches > 1),
       "it leaves out old_log_prob only from 0.7, with one optimizer step a batch and no critic"},
  });
}

/// See async_grpo_train in algorithms/grpo.py. The single controller, whose samplers are in
/// algorithms/async_utils/staleness_sampler.py, came after 0.7.0.
std::string_view why_not_stream(const StreamToLaunch& job) {
  const Stream& stream = job.stream;
  return first_broken({
      {job.before({0, 4}), "it has no stream before 0.4"},
      {job.has_critic && job.before(kAfterTheLastTag), "up to 0.7.0 it has no stream beside a critic"},
      {job.is_colocated, "its stream needs devices of its own"},
      {is_ahead_by_a_fraction(stream), "its ahead is a whole number"},
      {syncs_other_than({AtSync::drain, AtSync::keep}, stream), "it needs at_sync: drain or keep"},
      {stream.fetches > 1, "it needs fetches: 1"},
      {needs_a_sampler(stream) && job.before(kAfterTheLastTag),
       "up to 0.7.0 it needs take: in_order and a limit on ahead, and has no max_age"},
  });
}

}  // namespace

bool needs_a_sampler(const Stream& stream) {
  return takes_other_than(Take::in_order, stream) || stream.max_age || !stream.ahead;
}

constexpr Framework kDescription{
    .name = "nemo-rl",
    .title = "NeMo RL",
    .releases = kReleases,
    .behave = behave,
    // Each group holds one of prompts x max_trajectory_age_steps permits until it has ended: see
    // _inflight_sema in the AsyncTrajectoryCollector of 0.4 to 0.7.
    .habits = {.offload_levels = usual_offload_levels,
               .holds_room_for_groups = true,
               .limits_flight_to_ahead = true},
    .rules = {.why_not = why_not,
              .why_changed = why_changed,
              .tie = tie,
              .why_not_stream = why_not_stream,
              .shared_settings = shared_settings,
              .forced_offload = forced_offload,
              .why_not_job = why_not_job},
    .importer = Importer{import_job, recognise},
    .exporter =
        Exporter{.add_overrides = add_overrides, .read_back = read_back, .overrides_after = overrides_after},
    .log_reader =
        LogReader{read_steps,
                  "there is no line such as `• Total step time: 41.0s`; give what NeMo RL's driver printed"},
};

}  // namespace sim::nemo_rl
