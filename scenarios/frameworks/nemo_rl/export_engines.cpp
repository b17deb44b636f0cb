// The settings of generation. They go on top of a config, so even a default is written.
#include "scenarios/frameworks/nemo_rl/export.h"

namespace sim::nemo_rl {
namespace {

class EngineWriter {
 public:
  EngineWriter(const Scenario& scenario, const Rpc& rpc, Overrides& out)
      : scenario_(scenario),
        rpc_(rpc),
        e_(*rpc.placement),
        ep_(scenario.shape_of(rpc).experts > 0 ? e_.ep : 1),
        context_(std::max(e_.max_model_len, rpc.workload.flattened().longest_sequence())),
        out_(out) {}

  void add_vllm(bool is_asynchronous) {
    constexpr std::string_view kOwn = "policy.generation.vllm_cfg.";
    constexpr std::string_view kPassed = "policy.generation.vllm_kwargs.";
    // Attention is split by request among vLLM's data-parallel ranks, and each has its own limits.
    const int schedulers = ep_ > 1 ? e_.schedulers() : 1;
    out_.add(kOwn, "tensor_parallel_size", e_.tp / schedulers);
    out_.add(kOwn, "pipeline_parallel_size", e_.pp);
    out_.add(kOwn, "expert_parallel_size", ep_);
    out_.add(kOwn, "async_engine", is_asynchronous || e_.pp > 1 || e_.routing == Routing::round_robin);
    out_.add(kOwn, "gpu_memory_utilization", e_.memory_fraction);
    out_.add(kOwn, "max_model_len", context_);
    out_.add(kOwn, "precision", format_of_weights());
    out_.add(kOwn, "kv_cache_dtype", e_.kv_precision == Precision::fp8 ? "fp8" : "auto");
    out_.add(kOwn, "enforce_eager", !e_.cuda_graph);
    out_.add(kOwn, "enable_prefix_caching", e_.prefix_cache);
    out_.add(kPassed, "max_num_seqs", divide_rounding_up(e_.max_sequences, schedulers));
    out_.add(kPassed, "max_num_batched_tokens", divide_rounding_up(e_.max_batched_tokens, schedulers));
    if (e_.cuda_graph && e_.largest_graph > 0)
      out_.add(kPassed, "compilation_config.max_cudagraph_capture_size",
               divide_rounding_up(e_.largest_graph, schedulers));
    if (e_.async_scheduling && e_.async_scheduling != schedules_ahead_by_default(scenario_, rpc_))
      out_.add(kPassed, "async_scheduling", *e_.async_scheduling);
    if (e_.draft_tokens == 0) return;
    const bool has_own_drafter = scenario_.shape_of(rpc_).mtp_layers > 0;
    out_.add(kPassed, "speculative_config.method", has_own_drafter ? "mtp" : "eagle3");
    out_.add(kPassed, "speculative_config.num_speculative_tokens", e_.draft_tokens);
    if (!has_own_drafter)
      out_.remarks.push_back(fmt::format("Name the drafter in {}speculative_config.model.", kPassed));
  }

  /// The usual config has no such section, so this writes every key that the workers read.
  void add_sglang() {
    constexpr std::string_view kOwn = "policy.generation.sglang_cfg.";
    out_.add(kOwn, "model_path", "${policy.model_name}");
    out_.add(kOwn, "dtype", e_.precision == Precision::fp16 ? "float16" : "bfloat16");
    out_.add(kOwn, "kv_cache_dtype", e_.kv_precision == Precision::fp8 ? "fp8_e4m3" : "auto");
    out_.add(kOwn, "context_length", context_);
    out_.add(kOwn, "tp_size", e_.tp);
    out_.add(kOwn, "pp_size", e_.pp);
    out_.add(kOwn, "ep_size", ep_);
    out_.add(kOwn, "dp_size", 1);
    out_.add(kOwn, "mem_fraction_static", e_.memory_fraction);
    out_.add(kOwn, "max_running_requests", e_.max_sequences);
    out_.add(kOwn, "chunked_prefill_size", e_.max_batched_tokens);
    out_.add(kOwn, "disable_cuda_graph", !e_.cuda_graph);
    if (e_.largest_graph > 0) out_.add(kOwn, "cuda_graph_max_bs", e_.largest_graph);
    out_.add(kOwn, "random_seed", "${grpo.seed}");
    for (const std::string_view key :
         {"allow_auto_truncate", "skip_server_warmup", "sglang_server_config.needs_offload",
          "sglang_server_config.cpu_weight_backup"})
      out_.add(kOwn, key, true);
    out_.add(kOwn, "sglang_server_config.num_gpus", e_.mesh.size());
    out_.add(kOwn, "sglang_server_config.num_gpus_per_engine", e_.tp * e_.pp);
    out_.add(kOwn, "sglang_server_config.sglang_server_concurrency", e_.max_sequences);
    out_.add(kOwn, "sglang_server_config.pause_generation_mode", "retract");
    out_.add(kOwn, "sglang_router_config.use_external_router", false);
  }

  void add_trtllm() {
    constexpr std::string_view kOwn = "policy.generation.trtllm_cfg.";
    constexpr std::string_view kCache = "policy.generation.trtllm_kwargs.kv_cache_config.";
    out_.add(kOwn, "tensor_parallel_size", e_.tp);
    out_.add(kOwn, "moe_expert_parallel_size", ep_ > 1 ? std::to_string(ep_) : "null");
    out_.add(kOwn, "moe_tensor_parallel_size", ep_ > 1 ? std::to_string(e_.tp / ep_) : "null");
    out_.add(kOwn, "async_engine", true);
    out_.add(kOwn, "gpu_memory_utilization", e_.memory_fraction);
    out_.add(kOwn, "max_model_len", context_);
    out_.add(kOwn, "precision", format_of_weights());
    out_.add(kOwn, "max_batch_size", e_.max_sequences);
    out_.add(kOwn, "max_num_tokens", e_.max_batched_tokens);
    out_.add(kOwn, "in_flight_weight_updates", rpc_.stream && rpc_.stream->at_sync == AtSync::keep);
    out_.add(kCache, "enable_block_reuse", e_.prefix_cache);
    if (e_.kv_precision == Precision::fp8) out_.add(kCache, "dtype", "fp8");
  }

  void add_megatron() {
    constexpr std::string_view kOwn = "policy.generation.mcore_generation_config.";
    out_.add(kOwn, "tensor_model_parallel_size", e_.tp);
    out_.add(kOwn, "pipeline_model_parallel_size", e_.pp);
    out_.add(kOwn, "context_parallel_size", 1);
    out_.add(kOwn, "expert_model_parallel_size", ep_);
    out_.add(kOwn, "expert_tensor_parallel_size", scenario_.shape_of(rpc_).experts > 0 ? e_.etp : 1);
    out_.add(kOwn, "sequence_parallel", e_.tp > 1);
    out_.add(kOwn, "max_model_len", context_);
    out_.add(kOwn, "max_requests", e_.max_sequences);
    out_.add(kOwn, "max_tokens", e_.max_batched_tokens);
    out_.add(kOwn, "cuda_graph_impl", e_.cuda_graph ? "local" : "none");
    out_.add(kOwn, "enable_prefix_caching", e_.prefix_cache);
    out_.add(kOwn, "num_speculative_tokens", e_.draft_tokens);
    out_.remarks.push_back(fmt::format("Size the cache with {}buffer_size_gb.", kOwn));
  }

 private:
  std::string_view format_of_weights() const {
    if (e_.precision == Precision::fp8) return "fp8";
    return e_.precision == Precision::fp16 ? "float16" : "bfloat16";
  }

  const Scenario& scenario_;
  const Rpc& rpc_;
  const Execution& e_;
  int ep_;
  int context_;
  Overrides& out_;
};

}  // namespace

void add_engine(const Scenario& scenario, const Rpc& generate, bool is_asynchronous, Overrides& out) {
  const Backend backend = generate.placement->backend;
  out.add("policy.generation.", "backend", name_of(backend));
  EngineWriter writer(scenario, generate, out);
  if (backend == Backend::sglang) return writer.add_sglang();
  if (backend == Backend::trtllm) return writer.add_trtllm();
  if (backend == Backend::megatron) return writer.add_megatron();
  writer.add_vllm(is_asynchronous);
}

}  // namespace sim::nemo_rl
