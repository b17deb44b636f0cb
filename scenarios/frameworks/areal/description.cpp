// What AReaL's settings can express, from its source at cbff54d.
#include "scenarios/frameworks/areal/areal.h"
#include "scenarios/frameworks/areal/behaviour.h"
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/common/rules.h"

namespace sim::areal {
namespace {

std::string_view generation_rules(const Execution& e) {
  return first_broken({
      {e.backend == Backend::trtllm, "it has no TensorRT-LLM backend"},
      {e.backend == Backend::vllm && e.largest_graph > 0, "its cuda_graph is a count only on SGLang"},
      {routes_other_than(Routing::round_robin, e), "it needs routing: round_robin"},
  });
}

std::string_view fsdp_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {e.pp > 1 || e.vpp > 1, "its FSDP backend has no pp"},
      {e.ep > 1, "its FSDP backend has no ep"},
      {e.cp > 1 && e.cp_mode != ContextMode::ulysses, "its FSDP backend needs cp_mode: ulysses"},
      {e.zero < 3, "its FSDP backend always shards the weights"},
      {recomputes_in_part(rpc), "its FSDP backend recomputes every layer or none"},
      {e.mlp_chunk > 0, "it has no mlp_chunk"},
      {e.fsdp_version == 1, "it needs fsdp_version: 2"},
      {offloads_activations(rpc), "it has no activation_offload"},
  });
}

/// See _validate_cfg in trainer/rl_trainer.py.
bool trains_lora_on_megatron_for_sglang(const RpcToLaunch& rpc) {
  if (!rpc.trains() || rpc.execution.backend != Backend::megatron ||
      rpc.scenario.shape_of(rpc.rpc).lora_rank == 0)
    return false;
  return std::ranges::any_of(rpc.scenario.rpcs, [&](const Rpc& other) {
    return other.type == RpcType::generate && other.model == rpc.rpc.model && other.placement &&
           other.placement->backend == Backend::sglang;
  });
}

std::string_view why_not(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (const std::string_view why = engine_and_trainer_rules(rpc); !why.empty()) return why;
  if (rpc.generates()) return generation_rules(e);
  if (trains_lora_on_megatron_for_sglang(rpc)) return "its Megatron backend has no LoRA beside SGLang";
  if (e.logits_chunk > 0) return "it has no logits_chunk";
  if (rpc.trains() && e.entropy == false) return "it always computes the entropy in training";
  return e.backend == Backend::fsdp ? fsdp_rules(rpc) : megatron_core_rules(rpc);
}

/// It balances the stages itself, in engine/megatron_utils/pipeline_parallel.py. An even split stands for
/// that, or `auto` where there is none.
bool has_its_own_stages(const Execution& e, int layers) {
  if (e.stage_layers.listed.empty() && (!e.stage_layers.automatic || layers % (e.pp * e.vpp) != 0))
    return false;
  Execution dealt = e;
  dealt.stage_layers = {.automatic = layers % (e.pp * e.vpp) != 0};
  return layers_per_virtual_stage(e, layers) != layers_per_virtual_stage(dealt, layers);
}

/// These are the settings that api/cli_args.py has no key for.
std::string_view why_changed(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const bool is_megatron = e.backend == Backend::megatron;
  return first_broken({
      {e.backend == Backend::vllm && e.ep > 1, "it has ep only on SGLang and Megatron"},
      {has_its_own_stages(e, rpc.scenario.shape_of(rpc.rpc).layers), "it chooses stage_layers itself"},
      {!rpc.generates() && e.shard_ranks() != e.dp * e.cp, "it has no shard_size"},
      {rpc.trains() && is_megatron && e.cpu_optimizer, "its Megatron backend has no cpu_optimizer"},
      {rpc.trains() && !e.offload.empty() && e.offload != kOffloadAll, "its offload is true or false"},
  });
}

/// A model's passes go through one engine, with one mb_spec.
SharedSettings shared_settings(const Scenario& /*scenario*/, const Rpc& a, const Rpc& b) {
  if (a.model != b.model || a.type == RpcType::generate || b.type == RpcType::generate) return {};
  return {Shared::micro_batch_unit, Shared::cpu_optimizer, Shared::micro_batch_size};
}

/// Colocation swaps the actor and the engine, and nothing else puts an engine to sleep: see
/// _should_offload_rollout in trainer/rl_trainer.py.
std::optional<Offload> forced_offload(const RpcToLaunch& rpc, bool is_colocated) {
  const std::optional<std::pair<int, int>> actor = generator_and_trainer(rpc.scenario);
  if (!actor || rpc.scenario.rpcs[actor->first].model != rpc.rpc.model) return std::nullopt;
  if (is_colocated) return kOffloadAll;
  return rpc.generates() ? std::optional(Offload()) : std::nullopt;
}

/// A paused process gives up all of its memory.
OffloadLevels offload_levels(const Release& /*release*/, RpcType /*type*/, Backend /*backend*/,
                             bool /*is_trained*/) {
  return {Offload(), kOffloadAll};
}

std::string_view why_not_job(const Scenario& scenario) {
  const Roles roles(scenario);
  if (roles.generate == nullptr || roles.train == nullptr) return {};
  const auto has_epochs = [](const Rpc* rpc) { return rpc != nullptr && rpc->workload.epochs > 1; };
  return first_broken({
      {roles.reward != nullptr, "it has no engine for a reward model"},
      {roles.generate_baseline != nullptr, "it has no engine for a second generate RPC"},
      {has_epochs(roles.train) || has_epochs(roles.train_critic), "it takes one epoch over a batch"},
      {roles.generate->workload.prompts != roles.train->workload.prompts,
       "it trains on as many prompts as it generates; give workload.filtered for a filter"},
  });
}

/// See infra/staleness_manager.py and infra/workflow_executor.py.
std::string_view why_not_stream(const StreamToLaunch& job) {
  const Stream& stream = job.stream;
  const std::string_view why = first_broken({
      {is_ahead_by_a_fraction(stream), "its ahead is a whole number"},
      {takes_other_than(Take::ready, stream), "it needs take: ready"},
      {syncs_other_than({AtSync::recompute}, stream), "it needs at_sync: recompute"},
  });
  return first_reason({why, whole_batch_stream_rules(stream)});
}

}  // namespace

constexpr Framework kDescription{
    .name = "areal",
    .title = "AReaL",
    .releases = kReleases,
    .behave = behave,
    .habits = {.offload_levels = offload_levels, .holds_room_for_groups = true},
    .rules = {.why_not = why_not,
              .why_changed = why_changed,
              .tie = tie_in_a_pool_for_each_model,
              .why_not_stream = why_not_stream,
              .shared_settings = shared_settings,
              .forced_offload = forced_offload,
              .why_not_job = why_not_job},
    .importer = Importer{import_job, recognise},
    .exporter =
        Exporter{.add_overrides = add_overrides, .read_back = read_back, .overrides_after = overrides_after},
    .log_reader = LogReader{read_steps,
                            "there is no line such as `Train step 2/90 done.` with a table of timeperf/ "
                            "figures below it; give the log of AReaL's trainer"},
};

}  // namespace sim::areal
