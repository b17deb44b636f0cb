// What SkyRL's settings can express, from its source at a956457 and its release tags.
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/skyrl/behaviour.h"
#include "scenarios/frameworks/skyrl/skyrl.h"

namespace sim::skyrl {
namespace {

std::string_view generation_rules(const Execution& e) {
  return first_broken({
      {e.backend != Backend::vllm, "it generates only with vLLM"},
      {e.routing == Routing::least_loaded, "it has no routing: least_loaded"},
  });
}

/// See distributed/fsdp_strategy.py.
std::string_view fsdp_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {e.tp > 1 || e.pp > 1 || e.vpp > 1 || e.ep > 1, "its FSDP backend has no tp, pp or ep"},
      {e.cp > 1 && e.cp_mode != ContextMode::ulysses, "its FSDP backend needs cp_mode: ulysses"},
      {e.zero < 2, "its FSDP backend always shards the weights"},
      {recomputes_in_part(rpc), "its FSDP backend recomputes every layer or none"},
      {e.logits_chunk > 0 || e.mlp_chunk > 0, "its FSDP backend has no logits_chunk or mlp_chunk"},
      {e.fsdp_version == 1 && !rpc.before({0, 3}), "it needs fsdp_version: 2 from 0.3"},
      {trains_16_bit_weights(rpc), "it needs master_precision: fp32"},
      {offloads_activations(rpc), "its FSDP backend has no activation_offload"},
  });
}

/// See validate_megatron_cfg in utils/utils.py.
std::string_view megatron_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {is_of_a_critic(rpc.scenario, rpc.rpc), "its Megatron backend has no critic"},
      {e.vpp > 1, "its Megatron backend has no vpp"},
      {e.cp > 1 && e.padded, "its Megatron backend has no cp with padded"},
      {e.logits_chunk > 0 && rpc.before({0, 3}), "it has no logits_chunk before 0.3"},
  });
}

std::string_view why_not(const RpcToLaunch& rpc) {
  if (const std::string_view why = engine_and_trainer_rules(rpc); !why.empty()) return why;
  if (rpc.generates()) return generation_rules(rpc.execution);
  if (rpc.execution.backend == Backend::fsdp) return fsdp_rules(rpc);
  return first_reason({megatron_rules(rpc), megatron_core_rules(rpc)});
}

/// These are the settings that train/config/config.py has no key for.
std::string_view why_changed(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const bool is_megatron = e.backend == Backend::megatron;
  const ModelShape& shape = rpc.scenario.shape_of(rpc.rpc);
  return first_broken({
      {e.attention_dp && e.tp > 1 && shape.experts == 0, "it has attention_dp only for a model with experts"},
      {rpc.generates() && !e.cuda_graph && shape.lora_rank > 0 && !rpc.before({0, 2}) &&
           !e.merged_adapters.value_or(false),
       "an engine that serves adapters has cuda_graph: true"},
      {!rpc.generates() && e.micro_tokens > 0 && rpc.before({0, 3}), "it has no micro_tokens before 0.3"},
      {is_megatron && rpc.trains() && e.zero == 0, "its Megatron backend needs zero: 1"},
      {is_megatron && e.shard_ranks() != e.dp * e.cp, "its Megatron backend has no shard_size"},
  });
}

/// colocate_all puts every model beside the engines, and its asynchronous trainers refuse that. Otherwise
/// only the reference can join the policy: see build_models in train/trainer.py.
Tie tie(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  if (one_generates_ahead(a, b)) return Tie::separate_meshes;
  if (a.model == b.model) return tie_in_a_pool_for_each_model(scenario, a, b);
  const bool is_policy_and_reference =
      both_run_on_trainers(scenario, a, b) && !is_of_a_critic(scenario, a) && !is_of_a_critic(scenario, b);
  return is_policy_and_reference ? Tie::same_mesh_if_colocated : Tie::same_mesh_just_if_colocated;
}

/// Without colocate_all, a policy and a reference that share devices still evict each other. Unless the
/// scenario places them so, that is left open.
std::optional<Offload> forced_offload(const RpcToLaunch& rpc, bool is_colocated) {
  if (is_colocated) return kOffloadAll;
  const Scenario& scenario = rpc.scenario;
  const auto reference = std::ranges::find_if(scenario.rpcs, [&](const Rpc& other) {
    return other.type == RpcType::infer && !scenario.trains(other.model);
  });
  if (reference == scenario.rpcs.end() || rpc.generates() || is_of_a_critic(scenario, rpc.rpc))
    return Offload();
  const bool is_shared = reference->placement && shares_devices(scenario, *reference);
  return is_shared ? std::optional(kOffloadAll) : std::nullopt;
}

std::string_view why_not_job(const Scenario& scenario) {
  const Roles roles(scenario);
  if (roles.generate == nullptr || roles.train == nullptr) return {};
  const Workload& trained = roles.train->workload;
  const Workload& critics = roles.train_critic != nullptr ? roles.train_critic->workload : trained;
  return first_broken({
      {roles.reward != nullptr, "it has no worker for a reward model"},
      {roles.generate_baseline != nullptr, "it has no engine for a second generate RPC"},
      {roles.generate->staleness > 1, "it has no staleness above 1; give a stream"},
      {roles.generate->workload.prompts != trained.prompts,
       "it trains on as many prompts as a round generates"},
      {trained.prompts % trained.minibatches != 0 || critics.prompts % critics.minibatches != 0,
       "its minibatches hold whole groups, so they must divide the prompts"},
      {critics.epochs != trained.epochs, "its critic takes as many epochs as its policy"},
      {roles.old_log_prob == nullptr && scenario.software.framework < Release{0, 3},
       "it always runs old_log_prob before 0.3"},
  });
}

/// See train/fully_async_trainer.py, and `pause` in inference_servers/remote_inference_client.py.
std::string_view why_not_stream(const StreamToLaunch& job) {
  const Stream& stream = job.stream;
  const std::string_view why = first_broken({
      {job.is_colocated, "its stream needs devices of its own"},
      {!stream.ahead || is_ahead_by_a_fraction(stream), "its ahead is a whole number"},
      {takes_other_than(Take::ready, stream), "it needs take: ready"},
      {syncs_other_than({AtSync::keep, AtSync::recompute}, stream), "it needs at_sync: keep or recompute"},
      {syncs_other_than({AtSync::recompute}, stream) && job.before({0, 2}),
       "it needs at_sync: recompute before 0.2"},
  });
  const std::string_view of_the_batch = first_broken({
      {job.workload.minibatches > 1,
       "its stream takes one optimizer step a batch, so it needs minibatches: 1"},
      {stream.concurrency && *stream.concurrency < job.workload.sequences(),
       "its concurrency holds a whole batch"},
  });
  return first_reason({why, whole_batch_stream_rules(stream), of_the_batch});
}

/// Models that share devices evict each other whole: see workers/worker_dispatch.py. Where `forced_offload`
/// is open, a search takes them to do so, which a reference on devices of its own only improves on.
OffloadLevels offload_levels(const Release& /*release*/, RpcType /*type*/, Backend /*backend*/,
                             bool /*is_trained*/) {
  return {kOffloadAll};
}

/// The keys of `trainer` hold for every model. It has one count for training and one for inference, but one
/// token budget for both.
SharedSettings shared_settings(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  if (!both_run_on_trainers(scenario, a, b)) return {};
  SharedSettings shared{Shared::backend, Shared::micro_batch_unit, Shared::micro_tokens,
                        Shared::logits_chunk};
  if (a.type == b.type) shared.insert(Shared::micro_batch_size);
  if (a.type == RpcType::train && b.type == RpcType::train) shared.insert(Shared::recompute);
  if (a.model == b.model) shared.insert(Shared::cpu_optimizer);
  return shared;
}

}  // namespace

constexpr Framework kDescription{
    .name = "skyrl",
    .title = "SkyRL",
    .releases = kReleases,
    .behave = behave,
    .habits = {.trainer = Backend::fsdp, .offload_levels = offload_levels, .holds_room_for_groups = true},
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
    .log_reader = LogReader{read_steps,
                            "there is no line such as `Finished: 'step', time cost: 61.20s` after those of "
                            "its training; give the log of SkyRL's driver"},
};

}  // namespace sim::skyrl
