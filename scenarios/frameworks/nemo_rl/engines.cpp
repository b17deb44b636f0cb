// The placement of generation. See models/generation/.
#include "scenarios/frameworks/common/attention_split.h"
#include "scenarios/frameworks/nemo_rl/job.h"
#include "sim/base/quantity_text.h"
#include "topology/device.h"

namespace sim::nemo_rl {
namespace {

/// SGLang sizes its batch by its cache, up to this.
constexpr int kMostSglangRequests = 4096;

struct Limits {
  std::int64_t sequences = 0;
  std::int64_t tokens = 0;
};

/// Says whether vLLM gives the job's device its larger limits. A device that cannot be read is reported
/// later.
bool has_a_large_device(const Draft& draft) {
  constexpr Bytes kLeastMemory(std::int64_t{70} << 30);
  const Node document = draft.finished().document;
  const Node* device =
      document.find("cluster") != nullptr ? document.find("cluster")->find("device") : nullptr;
  if (device == nullptr) return true;
  try {
    const Node* name = device->is_map() ? device->find("preset") : device;
    Device figures = name != nullptr ? find_device_preset(name->scalar).device : Device();
    if (const Node* memory = device->find("memory")) figures.memory = parse_bytes(memory->scalar);
    return figures.memory >= kLeastMemory && !figures.preset.starts_with("a100");
  } catch (const BadValue&) {
    return true;
  }
}

class EngineReader {
 public:
  EngineReader(const Job& job, const ModelShape& shape, const Node& mesh)
      : job_(job), s_(job.s), shape_(shape), entry_(Node::map({{"mesh", mesh}})) {}

  Node read() {
    entry_.set("backend", Node::text(job_.backend == "dynamo" ? "vllm" : job_.backend));
    if (job_.backend == "sglang") {
      read_sglang();
    } else if (job_.backend == "trtllm") {
      read_trtllm();
    } else if (job_.backend == "megatron") {
      read_megatron();
    } else {
      read_vllm();
    }
    if (const int context = context_of_engine(job_); context > job_.longest)
      entry_.set("max_model_len", Node::integer(context));
    if (job_.is_colocated) entry_.set("offload", Node::boolean(true));
    return std::move(entry_);
  }

 private:
  void set_grid(int tp, int pp, int ep) {
    set_unless(entry_, "tp", tp, 1);
    set_unless(entry_, "pp", pp, 1);
    if (shape_.experts > 0) set_unless(entry_, "ep", ep, 1);
  }

  void set_limits(const Limits& limits) {
    set_unless(entry_, "max_sequences", limits.sequences, 256);
    set_unless(entry_, "max_batched_tokens", std::max(limits.tokens, limits.sequences),
               std::max<std::int64_t>(8192, limits.sequences));
  }

  void set_formats(const std::string& weights_key, const std::string& cache_key) {
    const std::string weights = s_.text(weights_key);
    if (weights == "fp8" || weights == "float16")
      entry_.set("precision", Node::text(weights == "fp8" ? "fp8" : "fp16"));
    if (weights == "float32") job_.draft.list_as_not_modelled(weights_key, weights);
    if (s_.text(cache_key).starts_with("fp8")) entry_.set("kv_precision", Node::text("fp8"));
  }

  void set_graphs(bool is_eager, std::int64_t largest) {
    if (is_eager) {
      entry_.set("cuda_graph", Node::boolean(false));
    } else {
      set_unless(entry_, "cuda_graph", largest, 0);
    }
  }

  /// Asynchronous rollouts send each sample to the next replica.
  void route_in_turn() { entry_.set("routing", Node::text("round_robin")); }

  /// NeMo RL gives vLLM no limits. See get_batch_defaults in vllm/engine/arg_utils.py: they depend on the
  /// device for its LLM class, and its asynchronous engine gets those of SchedulerConfig.
  Limits usual_vllm_limits(bool is_asynchronous) const {
    if (is_asynchronous && job_.backend != "dynamo") return {128, 2048};
    const bool is_large = has_a_large_device(job_.draft);
    if (is_asynchronous) return is_large ? Limits{1024, 8192} : Limits{256, 2048};
    return is_large ? Limits{1024, 16384} : Limits{256, 8192};
  }

  void read_vllm() {
    const std::string own = generation_key("vllm_cfg.");
    const std::string passed = generation_key("vllm_kwargs.");
    const int tp = s_.count(own + "tensor_parallel_size", 1);
    const int ep = s_.count(own + "expert_parallel_size", 1);
    if (ep > 1 && ep % tp != 0)
      throw s_.error_at(own + "expert_parallel_size",
                        fmt::format("NeMo RL needs this to be a multiple of tensor_parallel_size, {}", tp));
    // With more, vLLM's data-parallel ranks share the experts, and each has a scheduler.
    const int schedulers = shape_.experts > 0 ? std::max(1, ep / tp) : 1;
    set_grid(tp * schedulers, s_.count(own + "pipeline_parallel_size", 1), ep);
    split_attention(entry_, schedulers);
    entry_.set("memory_fraction", Node::real(s_.number(own + "gpu_memory_utilization", 0.6)));

    const bool is_asynchronous = s_.flag(own + "async_engine", false) || job_.backend == "dynamo";
    Limits usual = usual_vllm_limits(is_asynchronous);
    if (!s_.flag(passed + "enable_chunked_prefill", true))
      usual.tokens = std::max<std::int64_t>({usual.tokens, context_of_engine(job_), job_.longest});
    const std::int64_t tokens = s_.count(passed + "max_num_batched_tokens", static_cast<int>(usual.tokens));
    const std::int64_t sequences =
        s_.count(passed + "max_num_seqs", static_cast<int>(std::min(usual.sequences, tokens)));
    set_limits({schedulers * sequences, schedulers * tokens});
    set_formats(own + "precision", own + "kv_cache_dtype");
    const int largest = std::max(s_.largest_count(passed + "compilation_config.cudagraph_capture_sizes"),
                                 s_.count(passed + "compilation_config.max_cudagraph_capture_size", 0));
    set_graphs(s_.flag(own + "enforce_eager", false), std::int64_t{schedulers} * largest);
    if (!s_.flag(own + "enable_prefix_caching", true)) entry_.set("prefix_cache", Node::boolean(false));
    if (s_.has(passed + "async_scheduling"))
      entry_.set("async_scheduling", Node::boolean(s_.flag(passed + "async_scheduling", true)));
    if (is_asynchronous) route_in_turn();
    if (job_.backend == "dynamo")
      job_.draft.note("Dynamo is taken as its vLLM engines, with requests dealt in turn");
    set_drafts(s_.count(passed + "speculative_config.num_speculative_tokens", 0, 0));
  }

  void set_drafts(int tokens) {
    constexpr double kAssumedAcceptance = 0.7;
    if (tokens == 0) return;
    entry_.set("draft_tokens", Node::integer(tokens));
    entry_.set("draft_acceptance", Node::real(kAssumedAcceptance));
    job_.draft.assume("placement.generate.draft_acceptance", fmt::format("{}", kAssumedAcceptance));
  }

  void read_sglang() {
    const std::string own = generation_key("sglang_cfg.");
    set_grid(s_.count(s_.first_of({own + "tp_size", own + "gpus_per_server"}), 1),
             s_.count(own + "pp_size", 1), s_.count(own + "ep_size", 1));
    entry_.set("memory_fraction", Node::real(s_.number(own + "mem_fraction_static", 0.9)));
    if (!s_.has(own + "mem_fraction_static"))
      job_.draft.assume("placement.generate.memory_fraction", "0.9, though SGLang chooses it by the device");
    if (const int ranks = s_.count(own + "dp_size", 1); ranks > 1)
      job_.draft.list_as_not_modelled(own + "dp_size", std::to_string(ranks));
    const auto batch = std::min<std::int64_t>(std::int64_t{job_.prompts} * job_.samples, kMostSglangRequests);
    set_limits({s_.count(own + "max_running_requests", static_cast<int>(batch)),
                s_.count(own + "chunked_prefill_size", 8192)});
    set_formats(own + "dtype", own + "kv_cache_dtype");
    set_graphs(s_.flag(own + "disable_cuda_graph", false),
               std::max(s_.count(own + "cuda_graph_max_bs", 0), s_.largest_count(own + "cuda_graph_bs")));
  }

  void read_trtllm() {
    const std::string own = generation_key("trtllm_cfg.");
    const std::string cache = generation_key("trtllm_kwargs.kv_cache_config.");
    set_grid(s_.count(own + "tensor_parallel_size", 1), 1, s_.count(own + "moe_expert_parallel_size", 1));
    entry_.set("memory_fraction",
               Node::real(s_.number(
                   s_.first_of({cache + "free_gpu_memory_fraction", own + "gpu_memory_utilization"}), 0.9)));
    set_limits({job_.required(own + "max_batch_size"), job_.required(own + "max_num_tokens")});
    set_formats(own + "precision", cache + "dtype");
    if (!s_.flag(cache + "enable_block_reuse", true)) entry_.set("prefix_cache", Node::boolean(false));
    route_in_turn();
  }

  /// The engine has the trainer's layout, but for what mcore_generation_config changes.
  void read_megatron() {
    const std::string own = generation_key("mcore_generation_config.");
    const auto size = [&](std::string_view name) {
      return s_.count(s_.first_of({fmt::format("{}{}_parallel_size", own, name),
                                   fmt::format("policy.megatron_cfg.{}_parallel_size", name)}),
                      1);
    };
    const int tp = size("tensor_model");
    const int pp = size("pipeline_model");
    set_grid(tp, pp, size("expert_model"));
    if (const int etp = size("expert_tensor"); shape_.experts > 0) set_unless(entry_, "etp", etp, tp);
    if (shape_.layers % pp != 0) entry_.set("stage_layers", Node::text("auto"));
    set_limits({s_.count(own + "max_requests", 256), s_.count(own + "max_tokens", 16384)});
    if (!s_.has(own + "max_requests"))
      job_.draft.assume("placement.generate.max_sequences",
                        "256, though Megatron runs as many as its cache holds");
    set_graphs(s_.text(own + "cuda_graph_impl") == "none", 0);
    if (!s_.flag(own + "enable_prefix_caching", false)) entry_.set("prefix_cache", Node::boolean(false));
    set_drafts(s_.count(own + "num_speculative_tokens", 0, 0));
    route_in_turn();
  }

  const Job& job_;
  Settings& s_;
  const ModelShape& shape_;
  Node entry_;
};

}  // namespace

int context_of_engine(const Job& job) {
  if (job.backend == "sglang") return job.s.count(generation_key("sglang_cfg.context_length"), 0);
  const std::string_view section = job.backend == "trtllm"
                                       ? "trtllm_cfg"
                                       : (job.backend == "megatron" ? "mcore_generation_config" : "vllm_cfg");
  return job.s.count(generation_key(fmt::format("{}.max_model_len", section)), 0);
}

Node engine_entry(const Job& job, const ModelShape& shape, const Node& mesh) {
  return EngineReader(job, shape, mesh).read();
}

}  // namespace sim::nemo_rl
