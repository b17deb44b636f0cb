#include "scenarios/software/behaviour.h"

#include "scenarios/software/engines.h"
#include "sim/base/text.h"

namespace sim {
namespace {

/// The paths are under megatron/core.
LayoutRules megatron_layout_rules(const RunningRpc& rpc) {
  const Release& release = rpc.software.backends.megatron;
  return {
      // See transformer/transformer_config.py. f7dfb9979 lets tp be a multiple of the KV heads.
      .tp_divides_kv_heads = release < Release{0, 16},
      // See MoELayer.forward in transformer/moe/moe_layer.py.
      .experts_need_sequence_parallel = rpc.trains() && release >= Release{0, 7},
      // See model_parallel_config.py, which from 0.15 only warns.
      .ep_needs_sequence_parallel = release < Release{0, 15},
      // CPU Adam goes through the precision-aware optimizer, which needs the distributed one: see
      // optimizer/optimizer_config.py.
      .cpu_optimizer_needs_zero = rpc.trains(),
      // See pipeline_parallel/schedules.py. The size of a group defaults to pp.
      .interleaves_whole_groups = true,
  };
}

/// See create_weights in layers/quantization/fp8.py, which vLLM and SGLang both have. By 0.29, vLLM cuts the
/// experts' blocks as fine as a quarter.
LayoutRules layout_rules(const RunningRpc& rpc) {
  if (rpc.is_on(Backend::megatron)) return megatron_layout_rules(rpc);
  if (!rpc.is_on(Backend::vllm) && !rpc.is_on(Backend::sglang)) return {};
  const bool cuts_blocks = rpc.is_on(Backend::vllm) && rpc.software.backends.vllm >= Release{0, 29};
  return {.fp8_in_blocks = rpc.shape.fp8_blocks,
          .fp8_dense_multiple = kFp8Block,
          .fp8_expert_multiple = cuts_blocks ? kFp8Block / 4 : kFp8Block,
          .is_trained = rpc.is_trained};
}

Behaviour bare_behaviour(const RunningRpc& rpc) {
  const Execution& execution = rpc.execution;
  Behaviour behaviour{.engine = engine_behaviour(rpc), .layout = layout_rules(rpc)};
  // FSDP can step its optimizer on the host only if the shards live there too.
  behaviour.pass.streams_weights = rpc.is_on(Backend::fsdp) && execution.cpu_optimizer;
  behaviour.pass.recomputes_only_what_is_saved = rpc.is_on(Backend::fsdp);
  if (is_engine(execution.backend)) {
    // A sleeping engine may drop its weights only if a sync will bring all of them back.
    const bool is_refilled = rpc.is_trained && rpc.shape.lora_rank == 0;
    behaviour.host.offloaded_weights = is_refilled ? HostCopies() : rpc.parked_engine();
  }
  return behaviour;
}

}  // namespace

Behaviour behaviour_of(const Scenario& scenario, int model, RpcType type, const Execution& execution) {
  RunningRpc rpc{scenario.software, scenario.models[model].shape, execution, type, scenario.trains(model)};
  if (!execution.mesh.empty())
    rpc.device_memory = scenario.cluster.pool_of(execution.mesh.first_device()).device.memory;
  return behaviour_of(*scenario.framework, rpc);
}

Behaviour behaviour_of(const Framework& framework, const RunningRpc& rpc) {
  const Execution& execution = rpc.execution;
  Behaviour behaviour = bare_behaviour(rpc);
  framework.behave(rpc, behaviour);
  PassBehaviour& pass = behaviour.pass;
  pass.fsdp_version = execution.fsdp_version.value_or(pass.fsdp_version);
  pass.computes_entropy = execution.entropy.value_or(pass.computes_entropy);
  pass.expandable_segments = execution.expandable_segments.value_or(pass.expandable_segments);
  pass.overlaps_dp = execution.dp_overlap.value_or(pass.overlaps_dp);
  if (execution.backend == Backend::fsdp)
    pass.reduces_once_a_step = execution.deferred_reduction.value_or(pass.reduces_once_a_step);
  if (execution.fused_loss) pass.loss = Loss().compiled_entropy().fused_cross_entropy();
  behaviour.engine.routing = execution.routing.value_or(behaviour.engine.routing);
  behaviour.engine.has_merged_adapters =
      execution.merged_adapters.value_or(behaviour.engine.has_merged_adapters);
  StepBehaviour& steps = behaviour.engine.steps;
  steps.schedules_ahead = execution.async_scheduling.value_or(steps.schedules_ahead);
  return behaviour;
}

LayoutRules layout_rules_of(const Framework& framework, const RunningRpc& rpc) {
  Behaviour behaviour = bare_behaviour(rpc);
  framework.behave(rpc, behaviour);
  return behaviour.layout;
}

Execution with_framework_defaults(const Scenario& scenario, const Rpc& rpc, Execution execution) {
  const Behaviour behaviour = behaviour_of(scenario, rpc.model, rpc.type, execution);
  execution.fsdp_version =
      execution.backend == Backend::fsdp ? std::optional(behaviour.pass.fsdp_version) : std::nullopt;
  execution.entropy =
      scenario.shape_of(rpc).head == Head::lm ? std::optional(behaviour.pass.computes_entropy) : std::nullopt;
  execution.expandable_segments = behaviour.pass.expandable_segments;
  execution.dp_overlap =
      rpc.type == RpcType::train ? std::optional(behaviour.pass.overlaps_dp) : std::nullopt;
  const bool may_merge = scenario.shape_of(rpc).lora_rank > 0 && is_engine(execution.backend);
  execution.merged_adapters = may_merge ? std::optional(behaviour.engine.has_merged_adapters) : std::nullopt;
  execution.routing = behaviour.engine.routing;
  execution.async_scheduling = behaviour.engine.steps.schedules_ahead;
  return execution;
}

bool may_use(const Scenario& scenario, Backend backend) {
  const auto estimates_on_it = [&](const Execution& execution) {
    return !execution.cost && execution.backend == backend;
  };
  return std::any_of(scenario.rpcs.begin(), scenario.rpcs.end(), [&](const Rpc& rpc) {
    if (std::any_of(rpc.candidates.begin(), rpc.candidates.end(), estimates_on_it)) return true;
    return rpc.placement ? estimates_on_it(*rpc.placement) : rpc.model >= 0 && rpc.candidates.empty();
  });
}

std::string software_text(const Scenario& scenario) {
  std::vector<std::string> names;
  if (!scenario.framework->releases.empty())
    names.push_back(
        fmt::format("{} {}", scenario.framework->name, release_text(scenario.software.framework)));
  for (const VersionedBackend& one : versioned_backends()) {
    if (may_use(scenario, one.backend))
      names.push_back(
          fmt::format("{} {}", name_of(one.backend), release_text(scenario.software.backends.*one.release)));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace sim
