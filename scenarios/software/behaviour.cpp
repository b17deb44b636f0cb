#include "scenarios/software/behaviour.h"

#include "sim/base/text.h"

namespace sim {
namespace {

/// See determine_available_memory in vllm/v1/worker/gpu_worker.py, and its V0 forerunner in
/// vllm/worker/worker.py.
EngineBehaviour vllm_behaviour(const Release& release) {
  // Sorting for top-k and top-p holds the logits in 16 and 32 bits, the sorted copy, int64 indices and the
  // sort's scratch. Pull 33538 replaced that with a kernel, which leaves the logits, probabilities and noise.
  constexpr double kSortingSampler = 2 + 4 + 4 + 8 + 20;
  constexpr double kSortFreeSampler = 2 + 4 + 4 + 4;
  // These releases count all that is on the device against the share (pulls 9352, 10511 and 18974).
  const bool counts_the_device =
      release == Release{0, 6, 4} || (release >= Release{0, 8} && release < Release{0, 9, 1});
  return {.sampler_bytes = release < Release{0, 17} ? kSortingSampler : kSortFreeSampler,
          .keeps_expert_workspace = release >= Release{0, 13},
          .context_is_in_the_share = counts_the_device,
          .graphs_are_in_the_share = release >= Release{0, 21}};
}

EngineBehaviour engine_behaviour(Backend backend, const BackendReleases& releases) {
  switch (backend) {
    case Backend::vllm: return vllm_behaviour(releases.vllm);
    // See profile_max_num_token in sglang/srt/model_executor.
    case Backend::sglang: return {.share = ShareMeaning::weights_and_cache_of_free};
    // This is free_gpu_memory_fraction, in tensorrt_llm/_torch/pyexecutor/_util.py.
    case Backend::trtllm: return {.share = ShareMeaning::cache_of_free};
    case Backend::megatron:
    case Backend::fsdp: break;
  }
  return {};
}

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
          .fp8_expert_multiple = cuts_blocks ? kFp8Block / 4 : kFp8Block};
}

Behaviour bare_behaviour(const RunningRpc& rpc) {
  const Execution& execution = rpc.execution;
  Behaviour behaviour{.engine = engine_behaviour(execution.backend, rpc.software.backends),
                      .layout = layout_rules(rpc)};
  // FSDP can step its optimizer on the host only if the shards live there too.
  behaviour.pass.streams_weights = rpc.is_on(Backend::fsdp) && execution.cpu_optimizer;
  if (is_engine(execution.backend)) {
    // A sleeping engine may drop its weights only if a sync will bring all of them back.
    const bool is_refilled = rpc.is_trained && rpc.shape.lora_rank == 0;
    behaviour.host.offloaded_weights = is_refilled ? HostCopies() : rpc.parked_engine();
  }
  return behaviour;
}

}  // namespace

Behaviour behaviour_of(const Scenario& scenario, int model, RpcType type, const Execution& execution) {
  return behaviour_of(*scenario.framework, {scenario.software, scenario.models[model].shape, execution, type,
                                            scenario.trains(model)});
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
  if (execution.fused_loss) pass.loss = Loss().compiled_entropy().fused_cross_entropy();
  behaviour.engine.routing = execution.routing.value_or(behaviour.engine.routing);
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
  execution.routing = behaviour.engine.routing;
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
