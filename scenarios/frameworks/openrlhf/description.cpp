// What OpenRLHF's settings can express, from cli/train_ppo_ray.py at 3c3be62 and at its release tags.
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/openrlhf/behaviour.h"
#include "scenarios/frameworks/openrlhf/openrlhf.h"

namespace sim::openrlhf {
namespace {

constexpr Release kEnginesSleep{0, 5, 8};
constexpr Release kTrainersSleep{0, 6, 1};

std::string_view generation_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const bool balances = !rpc.before({0, 9, 1});
  return first_broken({
      {e.backend != Backend::vllm, "it generates only with vLLM"},
      {e.pp > 1 || e.ep > 1 || e.attention_dp, "its engines have only tp"},
      {e.largest_graph > 0, "its cuda_graph is true or false"},
      {!e.offload.empty() && rpc.before(kEnginesSleep), "its engines have no offload before 0.5.8"},
      {routes_other_than(balances ? Routing::least_loaded : Routing::split, e),
       "it needs routing: split before 0.9.1, and least_loaded from then on"},
  });
}

/// Either trainer stands for DeepSpeed.
std::string_view deepspeed_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {e.pp > 1 || e.vpp > 1 || e.ep > 1, "its trainer has no pp or ep"},
      {e.tp > 1 && rpc.before({0, 7, 4}), "its trainer has no tp before 0.7.4"},
      {e.cp > 1 && rpc.before({0, 6}), "its trainer has no cp before 0.6"},
      {e.cp > 1 && (e.cp_mode != ContextMode::ring || e.padded),
       "its cp needs cp_mode: ring, without padded"},
      {recomputes_in_part(rpc), "it recomputes every layer or none"},
      {e.logits_chunk > 0 || e.mlp_chunk > 0, "it has no logits_chunk or mlp_chunk"},
      {e.fsdp_version == 1, "it trains with DeepSpeed, which has no fsdp_version"},
      {trains_16_bit_weights(rpc), "it needs master_precision: fp32"},
      {offloads_activations(rpc), "it has no activation_offload"},
      // See offload_deepspeed_states in utils/deepspeed/deepspeed_utils.py.
      {rpc.trains() && e.offload.contains(ModelState::weights),
       "its offload leaves a trained model's weights on the devices"},
      {rpc.trains() && !e.offload.empty() && rpc.before(kTrainersSleep),
       "its trainer has no offload before 0.6.1"},
  });
}

std::string_view why_not(const RpcToLaunch& rpc) {
  if (const std::string_view why = engine_and_trainer_rules(rpc); !why.empty()) return why;
  return rpc.generates() ? generation_rules(rpc) : deepspeed_rules(rpc);
}

/// These are the settings that it has no flag for.
std::string_view why_changed(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (rpc.generates()) {
    const std::optional<EngineLimits> limits = only_engine_limits(rpc.software.framework);
    const EngineLimits usual =
        limits.value_or(EngineLimits{Execution().max_sequences, Execution().max_batched_tokens});
    const bool has_others =
        e.max_sequences != usual.sequences || e.max_batched_tokens != usual.batched_tokens;
    return first_broken({
        {has_others && limits, "its engines have max_sequences: 128 and max_batched_tokens: 2048"},
        {has_others, "it has no flag for max_sequences or max_batched_tokens"},
    });
  }
  const bool is_frozen = !rpc.scenario.trains(rpc.rpc.model);
  return first_broken({
      {e.backend == Backend::megatron, "it runs Hugging Face's layers, for which backend: fsdp stands"},
      {e.tp > 1 && e.sequence_parallel, "its tp needs sequence_parallel: false"},
      {e.shard_ranks() != e.dp * e.cp, "it has no shard_size"},
      {e.micro_tokens > 0 && rpc.before({0, 8, 6}), "it has no micro_tokens before 0.8.6"},
      {is_frozen && e.offload.contains(ModelState::weights),
       "it offloads a model that is not trained only layer by layer, for which cpu_optimizer stands"},
  });
}

/// The engines have devices of their own in asynchronous training, and before colocate_all came. That flag
/// puts every model beside them, or in asynchronous training beside the actor. Otherwise only the reference
/// can join the actor, and the reward model the critic.
Tie tie(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  const bool cannot_colocate = !on_same_side(a, b) && scenario.software.framework < kEnginesSleep;
  if (cannot_colocate || one_generates_ahead(a, b)) return Tie::separate_meshes;
  if (a.model == b.model) return tie_in_a_pool_for_each_model(scenario, a, b);
  const bool is_async =
      std::ranges::any_of(scenario.rpcs, [](const Rpc& rpc) { return rpc.stream || rpc.staleness > 0; });
  const bool may_join =
      on_same_side(a, b) && (is_async || scenario.shape_of(a).head == scenario.shape_of(b).head);
  return may_join ? Tie::same_mesh_if_colocated : Tie::same_mesh_just_if_colocated;
}

/// Only colocated engines sleep.
std::optional<Offload> forced_offload(const RpcToLaunch& rpc, bool is_colocated) {
  return rpc.generates() && !is_colocated ? std::optional(Offload()) : std::nullopt;
}

std::string_view why_not_job(const Scenario& scenario) {
  const Roles roles(scenario);
  if (roles.generate == nullptr || roles.train == nullptr) return {};
  const Workload& trained = roles.train->workload;
  const Workload& critics = roles.train_critic != nullptr ? roles.train_critic->workload : trained;
  return first_broken({
      {roles.old_log_prob == nullptr, "it always runs old_log_prob"},
      {roles.generate_baseline != nullptr, "it has no engine for a second generate RPC"},
      {roles.generate->workload.prompts != trained.prompts,
       "it trains on as many prompts as it generates; give workload.filtered for a filter"},
      {critics.minibatches != trained.minibatches || critics.epochs != trained.epochs,
       "its critic takes the actor's minibatches and epochs"},
      {roles.ref_log_prob != nullptr &&
           !have_one_architecture(scenario.shape_of(*roles.ref_log_prob), scenario.shape_of(*roles.train)),
       "its reference starts from the actor's checkpoint"},
  });
}

/// See trainer/ppo_trainer_async.py. Without partial rollouts, a sync waits for generation's lock.
std::string_view why_not_stream(const StreamToLaunch& job) {
  const Stream& stream = job.stream;
  const std::string_view why = first_broken({
      {job.before({0, 8}), "it has no stream before 0.8"},
      {job.is_colocated, "its stream needs devices of its own"},
      {!stream.ahead, "it needs a limit on ahead"},
      {syncs_other_than({AtSync::drain, AtSync::keep}, stream), "it needs at_sync: drain or keep"},
      {syncs_other_than({AtSync::drain}, stream) && job.before({0, 9, 7}),
       "it needs at_sync: drain before 0.9.7"},
  });
  return first_reason({why, whole_batch_stream_rules(stream)});
}

OffloadLevels offload_levels(const Release& release, RpcType type, Backend /*backend*/, bool is_trained) {
  if (type == RpcType::generate)
    return release < kEnginesSleep ? OffloadLevels{Offload()} : OffloadLevels{Offload(), kOffloadAll};
  if (!is_trained || release < kTrainersSleep) return {Offload()};
  return {Offload(), Offload{ModelState::gradients, ModelState::optimizer}};
}

/// One DeepSpeed strategy is handed to every model. Training has one size of micro-batch, and inference one.
SharedSettings shared_settings(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  if (!both_run_on_trainers(scenario, a, b)) return {};
  SharedSettings shared{Shared::deepspeed_grid, Shared::micro_batch_unit};
  if (a.type == b.type) shared.insert(Shared::micro_batch_size);
  if (a.type == RpcType::train && b.type == RpcType::train)
    shared |= {Shared::cpu_optimizer, Shared::recompute};
  return shared;
}

}  // namespace

constexpr Framework kDescription{
    .name = "openrlhf",
    .title = "OpenRLHF",
    .releases = kReleases,
    .behave = behave,
    .habits = {.trainer = Backend::fsdp, .offload_levels = offload_levels},
    .rules = {.why_not = why_not,
              .why_changed = why_changed,
              .only_engine_limits = only_engine_limits,
              .tie = tie,
              .why_not_stream = why_not_stream,
              .shared_settings = shared_settings,
              .forced_offload = forced_offload,
              .why_not_job = why_not_job},
    .importer = Importer{import_job, recognise},
    .exporter = Exporter{.add_overrides = add_overrides, .read_back = read_back},
    .log_reader = LogReader{read_steps,
                            "there is no line such as `Global step 2: {...}` with timing/step_total in it, "
                            "which OpenRLHF prints from 0.9.6"},
};

}  // namespace sim::openrlhf
