// The settings of what verl runs on an inference engine.
#include "scenarios/frameworks/verl/export_parts.h"
#include "scenarios/frameworks/verl/passes.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// Gives sizes up to `largest` that are spaced much as vLLM's own are: 1, 2, 4, then multiples of 8.
std::string capture_sizes(std::int64_t largest) {
  std::vector<std::int64_t> sizes;
  for (std::int64_t size = 1; size < largest;
       size += size < 8 ? size : std::max<std::int64_t>(8, size / 128 * 8))
    sizes.push_back(size);
  sizes.push_back(largest);
  return fmt::format("[{}]", fmt::join(sizes, ","));
}

/// Attention by request is data parallelism inside one engine. vLLM has it only with ep, and SGLang only
/// with its own flag: see async_sglang_server.py. Returns the ranks that schedule their own requests.
int add_engine_grid(const PlanToExport& plan, std::string_view prefix, const Execution& e,
                    const ModelShape& shape) {
  const int ep = shape.experts > 0 ? e.ep : 1;
  const bool is_sglang = e.backend == Backend::sglang;
  const int schedulers = is_sglang || (e.backend == Backend::vllm && ep > 1) ? e.schedulers() : 1;
  plan.out.add(prefix, "name", name_of(e.backend));
  plan.out.add(prefix, "tensor_model_parallel_size", e.tp / schedulers);
  if (schedulers > 1) plan.out.add(prefix, "data_parallel_size", schedulers);
  if (ep > 1) plan.out.add(prefix, "expert_parallel_size", ep);
  if (schedulers > 1 && is_sglang)
    plan.out.add(fmt::format("+{}", prefix), "engine_kwargs.sglang.enable_dp_attention", true);
  return schedulers;
}

void add_largest_graph(const PlanToExport& plan, std::string_view engine, Backend backend,
                       std::int64_t largest) {
  if (backend == Backend::sglang) {
    plan.out.add(engine, "cuda_graph_max_bs", largest);
  } else if (plan.release < Release{0, 6}) {
    plan.out.add(engine, "compilation_config.cudagraph_capture_sizes", capture_sizes(largest));
  } else {
    plan.out.add(kRollout, "cudagraph_capture_sizes", capture_sizes(largest));
  }
}

/// `engine` is the prefix of the engine's own arguments. SGLang divides its limits among its ranks itself.
void add_limits(const PlanToExport& plan, const std::string& engine, int schedulers) {
  const Execution& e = *plan.roles.generate->placement;
  const bool is_sglang = e.backend == Backend::sglang;
  const std::int64_t sequences = divide_rounding_up(e.max_sequences, is_sglang ? 1 : schedulers);
  if (plan.release >= kPassesEngineLimits) {
    plan.out.add(kRollout, "max_num_seqs", sequences);
  } else if (plan.release >= Release{0, 4} && !is_sglang) {
    plan.out.add(engine, "max_num_seqs", sequences);
  }
  const int context = std::max(e.max_model_len, plan.roles.generate->workload.longest_sequence());
  const bool covers_context = !runs_a_stream(plan.trainer) && e.backend == Backend::vllm &&
                              kBatchesWholeContexts.contains(plan.release);
  if (!is_sglang) {
    plan.out.add(kRollout, "max_num_batched_tokens",
                 std::max<std::int64_t>(divide_rounding_up(e.max_batched_tokens, schedulers),
                                        covers_context ? context : 0));
  } else if (e.max_batched_tokens != std::max<std::int64_t>(8192, e.max_sequences)) {
    plan.out.add(engine, "chunked_prefill_size", e.max_batched_tokens);
  }
  if (plan.release >= Release{0, 3}) plan.out.add(kRollout, "max_model_len", context);
}

void add_multi_token_prediction(const PlanToExport& plan, const Execution& engine) {
  constexpr std::string_view kMtp = "actor_rollout_ref.model.mtp.";
  const ModelShape& shape = plan.scenario.shape_of(*plan.roles.train);
  const bool trains = shape.train_mtp && plan.is_megatron;
  if (shape.mtp_layers == 0 || (!trains && engine.draft_tokens == 0)) return;
  plan.out.add(kMtp, "enable", true);
  plan.out.add(kMtp, "enable_train", trains);
  plan.out.trains_mtp = trains;
  if (engine.draft_tokens == 0) return;
  plan.out.add(kMtp, "enable_rollout", true);
  if (engine.backend != Backend::sglang)
    return plan.out.add(kMtp, "num_speculative_tokens", engine.draft_tokens);
  plan.out.add(kMtp, "speculative_num_steps", engine.draft_tokens);
  plan.out.add(kMtp, "speculative_num_draft_tokens", engine.draft_tokens + 1);
}

}  // namespace

void add_generation(const PlanToExport& plan) {
  const Execution& e = *plan.roles.generate->placement;
  const int schedulers = add_engine_grid(plan, kRollout, e, plan.scenario.shape_of(*plan.roles.generate));
  plan.out.add(kRollout, "gpu_memory_utilization", e.memory_fraction);
  const std::string engine = fmt::format("+{}engine_kwargs.{}.", kRollout, name_of(e.backend));
  add_limits(plan, engine, schedulers);
  plan.out.add(kRollout, "enforce_eager", !e.cuda_graph);
  if (e.backend == Backend::sglang && !e.prefix_cache) plan.out.add(engine, "disable_radix_cache", true);
  if (e.backend != Backend::sglang && plan.release >= kPassesEngineLimits)
    plan.out.add(kRollout, "enable_prefix_caching", e.prefix_cache);
  plan.out.add(kRollout, "free_cache_engine",
               !e.offload.empty() && !plan.is_split && (!e.cuda_graph || plan.release >= kSleepsOnRequest));
  if (e.precision == Precision::fp8 || e.precision == Precision::fp16)
    plan.out.add(kRollout, e.precision == Precision::fp8 ? "quantization" : "dtype",
                 e.precision == Precision::fp8 ? "fp8" : "float16");
  if (e.largest_graph > 0)
    add_largest_graph(plan, engine, e.backend, divide_rounding_up(e.largest_graph, schedulers));
  if (e.merged_adapters == true) plan.out.add("actor_rollout_ref.model.", "lora.merge", true);
  if (e.async_scheduling == !schedules_ahead_by_default(plan.scenario, *plan.roles.generate)) {
    if (e.backend == Backend::vllm) plan.out.add(engine, "async_scheduling", *e.async_scheduling);
    if (e.backend == Backend::sglang) plan.out.add(engine, "disable_overlap_schedule", !*e.async_scheduling);
  }
  if (e.kv_precision == Precision::fp8) plan.out.add(engine, "kv_cache_dtype", "fp8_e4m3");
  if (const auto bucket = std::llround(plan.constants.sync_bucket / (1 << 20)); bucket != kUsualBucket)
    plan.out.add(kRollout, "checkpoint_engine.update_weights_bucket_megabytes", bucket);
  add_multi_token_prediction(plan, e);
}

void add_reward_model(const PlanToExport& plan, const Rpc& rpc) {
  Execution e = *rpc.placement;
  if (!is_engine(e.backend) && plan.release < kServesRewardModels) return add_reward_worker(plan, rpc);
  if (!is_engine(e.backend)) {
    // The engine keeps tp, and has none of the trainer's other axes.
    e = {.mesh = e.mesh,
         .backend = Backend::vllm,
         .tp = e.tp,
         .dp = e.mesh.size() / e.tp,
         .etp = e.tp,
         .offload = e.offload,
         .micro_batch = e.micro_batch,
         .micro_tokens = e.micro_tokens};
  }
  constexpr std::string_view kReward = "reward.reward_model.";
  constexpr std::string_view kEngine = "reward.reward_model.rollout.";
  plan.out.add(kReward, "enable", true);
  plan.out.add(kReward, "model_path", plan.out.path_of(rpc));
  if (e.mesh != plan.actor.mesh) plan.out.add(kReward, "enable_resource_pool", true);
  // Even on the trainers' devices, a replica is cut into nodes by this pool's n_gpus_per_node.
  add_pool(plan, kReward, e.mesh);
  // Its requests are whole sequences, so attention is never split by them.
  e.attention_dp = false;
  add_engine_grid(plan, kEngine, e, plan.scenario.shape_of(rpc));
  const int longest = rpc.workload.longest_sequence();
  plan.out.add(kEngine, "gpu_memory_utilization", share_of_a_scoring_engine(plan.scenario, rpc, e));
  plan.out.add(kEngine, "free_cache_engine", e.offload.contains(ModelState::weights));
  plan.out.add(kEngine, "max_model_len", longest);
  plan.out.add(kEngine, "max_num_batched_tokens", tokens_a_device(e, rpc.workload));
  if (e.micro_tokens == 0) plan.out.add(kEngine, "max_num_seqs", e.micro_batch);
}

}  // namespace sim::verl
