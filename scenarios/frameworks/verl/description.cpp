// What verl's settings can express, from its source at 1dda039 and its release tags.
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/verl/behaviour.h"
#include "scenarios/frameworks/verl/ties.h"
#include "scenarios/frameworks/verl/trainers.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// These hold for a reward model too, which verl serves as it does the generator.
std::string_view engine_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {e.backend == Backend::sglang && rpc.before({0, 3}), "it has no SGLang backend before 0.3"},
      {e.backend == Backend::trtllm && rpc.before({0, 7, 1}), "it has no TensorRT-LLM backend before 0.7.1"},
      {e.pp > 1, "its engines have no pp"},
      {e.largest_graph > 0 && rpc.before({0, 4}), "its cuda_graph is true or false before 0.4"},
      // The rollout is asynchronous by choice from 0.4, and always from 0.7.
      {e.routing == Routing::split && !rpc.before({0, 7}), "it has no routing: split from 0.7"},
      {e.routing == Routing::round_robin && (rpc.before({0, 4}) || !rpc.before({0, 7, 1})),
       "it has routing: round_robin only from 0.4 to 0.7.0"},
      {e.routing == Routing::least_loaded && rpc.before({0, 7, 1}),
       "it has no routing: least_loaded before 0.7.1"},
  });
}

/// See workers/fsdp_workers.py, and from 0.8 workers/engine/fsdp/transformer_impl.py.
std::string_view fsdp_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const bool is_fsdp2 = e.fsdp_version ? e.fsdp_version == 2 : e.cpu_optimizer;
  return first_broken({
      {e.pp > 1 || e.vpp > 1, "its FSDP backend has no pp"},
      {e.ep > 1, "its FSDP backend has no ep"},
      {e.tp > 1, "its FSDP backend has no tp"},
      {e.cp > 1 && e.cp_mode != ContextMode::ulysses, "its FSDP backend needs cp_mode: ulysses"},
      {e.zero < 2, "its FSDP backend always shards the weights"},
      {recomputes_in_part(rpc), "its FSDP backend recomputes every layer or none"},
      {is_fsdp2 && rpc.before({0, 4}), "it has no fsdp_version: 2, and so no cpu_optimizer, before 0.4"},
      {e.cpu_optimizer && !is_fsdp2, "its cpu_optimizer needs fsdp_version: 2"},
      {offloads_activations(rpc) && rpc.before({0, 4}), "it has no activation_offload before 0.4"},
      {e.mlp_chunk > 0 && !tiles_mlps(rpc.software.framework), "its mlp_chunk works only in 0.7 and 0.7.1"},
      {e.mlp_chunk > 0 && !is_fsdp2, "its mlp_chunk needs fsdp_version: 2"},
      {e.entropy == false && rpc.before({0, 4}), "its FSDP backend always computes the entropy before 0.4"},
  });
}

std::string_view why_not(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (e.sync.mode != SyncMode::push) return "it only pushes weights";
  if (is_engine(e.backend)) return first_reason({common_engine_rules(e), engine_rules(rpc)});
  if (rpc.generates()) return "it generates with an inference engine";
  if (e.logits_chunk > 0 && rpc.before({0, 4})) return "it has no logits_chunk before 0.4";
  if (e.backend == Backend::fsdp) return fsdp_rules(rpc);
  // Before 0.5, utils/megatron_utils.py always sets grad_reduce_in_fp32.
  if (rpc.trains() && e.gradient_precision == StatePrecision::bf16 && rpc.before({0, 5}))
    return "its Megatron backend needs gradient_precision: fp32 before 0.5";
  return megatron_core_rules(rpc);
}

/// verl is given the number of slices, and the size follows from it.
bool has_a_size_of_slice(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  const std::int64_t tokens = tokens_a_device(e, rpc.rpc.workload);
  return tokens == 0 || divide_rounding_up(tokens, divide_rounding_up(tokens, e.mlp_chunk)) == e.mlp_chunk;
}

/// A Megatron engine turns the fused kernel off: see _maybe_enable_fused_kernels in its transformer_impl.py.
bool disables_the_fused_kernel(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (e.backend != Backend::megatron || rpc.before(kUnifiedWorkers)) return false;
  return e.padded || std::ranges::any_of(rpc.scenario.rpcs, [&](const Rpc& other) {
           return other.type == RpcType::generate && rpc.scenario.shape_of(other).mtp_layers > 0 &&
                  (rpc.scenario.shape_of(other).train_mtp ||
                   (other.placement && other.placement->draft_tokens > 0));
         });
}

std::string_view why_changed(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (!is_a_pool(rpc.scenario.cluster, e.mesh)) return "a pool has as many devices on each of its nodes";
  const bool is_reward = is_of_a_reward_model(rpc.scenario, rpc.rpc);
  if (is_engine(e.backend)) {
    const int ep = rpc.scenario.shape_of(rpc.rpc).experts > 0 ? e.ep : 1;
    return first_broken({
        {is_reward && rpc.before({0, 7}), "it runs a reward model on the trainer's backend before 0.7"},
        {e.attention_dp && e.tp > 1 && e.backend == Backend::trtllm,
         "it has no attention_dp on TensorRT-LLM"},
        {e.attention_dp && e.tp > ep && e.backend == Backend::vllm, "its attention_dp on vLLM needs ep"},
        {e.logits_chunk > 0 || e.mlp_chunk > 0, "its engines have no logits_chunk or mlp_chunk"},
    });
  }
  const bool chunks_logits = e.logits_chunk > 0 && rpc.scenario.shape_of(rpc.rpc).head == Head::lm;
  const bool is_fsdp = e.backend == Backend::fsdp;
  static_assert(fused_slice(Backend::fsdp) == 512 && fused_slice(Backend::megatron) == 2048);
  return first_broken({
      {is_reward && !rpc.before(kServesRewardModels),
       "it serves a reward model on an inference engine from 0.7.1"},
      {chunks_logits && e.logits_chunk != fused_slice(e.backend),
       is_fsdp ? "its logits_chunk on FSDP is 512" : "its logits_chunk on Megatron is 2048"},
      {chunks_logits && disables_the_fused_kernel(rpc),
       "its Megatron backend has no logits_chunk with padded or with multi-token prediction"},
      {e.mlp_chunk > 0 && is_reward, "its reward model has no mlp_chunk"},
      {e.mlp_chunk > 0 && (rpc.trains() || !rpc.scenario.trains(rpc.rpc.model)) && !has_a_size_of_slice(rpc),
       "its mlp_chunk is a device's tokens over a whole number"},
      {!is_fsdp && e.shard_ranks() != e.dp * e.cp, "its Megatron backend has no shard_size"},
      {rpc.trains() && e.offload.contains(ModelState::weights) != e.offload.contains(ModelState::gradients),
       "its offload moves the weights and the gradients together"},
  });
}

/// An engine on devices of its own never sleeps.
std::optional<Offload> forced_offload(const RpcToLaunch& rpc, bool is_colocated) {
  return rpc.generates() && !is_colocated && rpc.scenario.trains(rpc.rpc.model) ? std::optional(Offload())
                                                                                : std::nullopt;
}

/// Gradients leave only with the weights, and FSDP always streams in a model that is not trained.
OffloadLevels offload_levels(const Release& /*release*/, RpcType type, Backend backend, bool is_trained) {
  if (type == RpcType::train) return {Offload(), Offload{ModelState::optimizer}, kOffloadAll};
  if (backend == Backend::fsdp && !is_trained) return {kOffloadAll};
  return {Offload(), kOffloadAll};
}

}  // namespace

bool is_a_pool(const Cluster& cluster, const Mesh& mesh) {
  if (mesh.empty()) return true;
  const int node = cluster.pool_of(mesh.first_device()).devices_per_node;
  return mesh.size() <= node || mesh.size() % node == 0;
}

std::int64_t tokens_a_device(const Execution& execution, const Workload& workload) {
  return execution.micro_tokens > 0 ? divide_rounding_up(execution.micro_tokens, execution.cp)
                                    : std::int64_t{execution.micro_batch} * workload.longest_sequence();
}

constexpr Framework kDescription{
    .name = "verl",
    .title = "verl",
    .releases = kReleases,
    .behave = behave,
    .habits = {.offload_levels = offload_levels, .holds_room_for_groups = true},
    .rules = {.why_not = why_not,
              .why_changed = why_changed,
              .only_logits_chunk = [](Backend backend) { return std::optional(fused_slice(backend)); },
              .serves_reward_models_from = kServesRewardModels,
              .tie = tie,
              .why_not_stream = why_not_stream,
              .shared_settings = shared_settings,
              .forced_offload = forced_offload,
              .why_not_job = why_not_job},
    .importer = Importer{import_job, recognise, ReleaseFlag{"verl-version", parse_known_release}},
    .exporter =
        Exporter{.add_overrides = add_overrides, .read_back = read_back, .overrides_after = overrides_after},
    .log_reader = LogReader{read_steps,
                            "there is no line such as `step:2 - ... - timing_s/gen:57.6`; run verl with "
                            "trainer.logger=[console]"},
};

}  // namespace sim::verl
