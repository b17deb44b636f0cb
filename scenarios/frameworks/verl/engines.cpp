#include "scenarios/frameworks/verl/engines.h"

#include "scenarios/frameworks/common/attention_split.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {

int Engines::add_grid(Node& entry, const std::string& prefix, const ModelShape& shape) {
  const std::string backend = s_.text(prefix + "name", "vllm");
  if (!mentions(backend, {"^vllm$", "^sglang$", "^trtllm$"}))
    throw s_.error_at(prefix + "name", fmt::format("the engine {} is not supported", in_quotes(backend)));
  if (!s_.has(prefix + "name") && prefix == rollout_key("") && release_ >= Release{0, 6})
    draft_.assume("placement.generate.backend", "vllm, though from 0.6 verl needs its rollout.name");
  const int tp = s_.count(prefix + "tensor_model_parallel_size", 2);
  const int dp = s_.count(prefix + "data_parallel_size", 1);
  const int ep = s_.count(prefix + "expert_parallel_size", 1);
  if (ep > 1 && ep != std::int64_t{tp} * dp && backend != "trtllm")
    throw s_.error_at(
        prefix + "expert_parallel_size",
        fmt::format("{} is an illegal layout: verl needs it to be tensor x data parallel size, {} x {}", ep,
                    tp, dp));
  const bool splits_attention =
      backend == "sglang" && s_.flag(prefix + "engine_kwargs.sglang.enable_dp_attention", false);
  const bool joins = (ep > tp && shape.experts > 0) || (splits_attention && dp > 1);
  entry.set("backend", Node::text(backend));
  set_unless(entry, "tp", joins ? std::max<std::int64_t>(ep, std::int64_t{tp} * dp) : tp, 1);
  set_unless(entry, "pp", s_.count(prefix + "pipeline_model_parallel_size", 1), 1);
  set_unless(entry, "ep", shape.experts > 0 ? ep : 1, 1);
  if (!joins && dp > 1 && shape.experts > 0)
    draft_.note("an engine's data-parallel ranks are taken as whole replicas, though they share the experts");
  return joins ? dp : 1;
}

/// verl passes cudagraph_capture_sizes to vLLM and TensorRT-LLM, but not to SGLang.
void Engines::add_cuda_graph(Node& entry, const std::string& engine, int schedulers) {
  const bool is_sglang = entry.find("backend")->scalar == "sglang";
  const bool is_old = release_ < Release{0, 6, 0};
  const bool asks_for_eager = s_.flag(rollout_key("enforce_eager"), is_old);
  if (asks_for_eager && is_old && is_sglang && s_.has(rollout_key("enforce_eager")))
    draft_.note(rollout_key("enforce_eager is left out: before 0.6 verl does not pass it to SGLang"));
  if ((asks_for_eager && !(is_old && is_sglang)) ||
      (is_sglang && s_.flag(engine + "disable_cuda_graph", false))) {
    entry.set("cuda_graph", Node::boolean(false));
    return;
  }
  const int largest =
      is_sglang
          ? std::max(s_.count(engine + "cuda_graph_max_bs", 0), s_.largest_count(engine + "cuda_graph_bs"))
          : s_.largest_count(s_.first_of({rollout_key("cudagraph_capture_sizes"),
                                          engine + "compilation_config.cudagraph_capture_sizes"}));
  set_unless(entry, "cuda_graph", std::int64_t{schedulers} * largest, 0);
}

/// vLLM is told how many tokens to draft, and SGLang in how many steps: see their async servers in
/// workers/rollout.
void Engines::add_speculation(Node& entry) {
  constexpr double kAssumedAcceptance = 0.7;
  const std::string mtp = "actor_rollout_ref.model.mtp.";
  if (!s_.flag(mtp + "enable", false) || !s_.flag(mtp + "enable_rollout", false)) return;
  const bool is_sglang = entry.find("backend")->scalar == "sglang";
  entry.set("draft_tokens", Node::integer(is_sglang ? s_.count(mtp + "speculative_num_steps", 3)
                                                    : s_.count(mtp + "num_speculative_tokens", 1)));
  entry.set("draft_acceptance", Node::real(kAssumedAcceptance));
  draft_.assume("placement.generate.draft_acceptance", fmt::format("{}", kAssumedAcceptance));
}

/// Where verl passes no limit, the engine's own holds. vLLM's is 256 in V0, and in V1 1,024 on a device of 70
/// GiB or more: see vllm/engine/arg_utils.py.
int Engines::most_sequences(const Generation& job, const std::string& engine) {
  const bool is_sglang = engine.ends_with(".sglang.");
  const std::string own = engine + (is_sglang ? "max_running_requests" : "max_num_seqs");
  if (s_.has(own) || release_ >= kPassesEngineLimits)
    return s_.count(s_.first_of({own, rollout_key("max_num_seqs")}),
                    release_ < Release{0, 9, 0} ? 1024 : 256);
  const std::optional<Bytes> memory = draft_.device_memory();
  const bool is_small = memory && *memory < Bytes(std::int64_t{70} << 30);
  const int usual = !is_sglang && (job.has_first_vllm_engine || is_small) ? 256 : 1024;
  draft_.assume(
      "placement.generate.max_sequences",
      fmt::format("{}, for the engine's own default, which differs by its release and device", usual));
  return usual;
}

void Engines::add_limits(Node& entry, const Generation& job, const std::string& engine, int schedulers) {
  const bool is_sglang = entry.find("backend")->scalar == "sglang";
  // SGLang's limits are for the whole engine, and vLLM's for each rank.
  const std::int64_t ranks = is_sglang ? 1 : schedulers;
  const std::int64_t sequences = ranks * most_sequences(job, engine);
  set_unless(entry, "max_sequences", sequences, 256);
  const std::int64_t usual = std::max<std::int64_t>(8192, sequences);
  const int tokens =
      is_sglang
          ? s_.count(engine + "chunked_prefill_size", 0, -1)
          : s_.count(s_.first_of({engine + "max_num_batched_tokens", rollout_key("max_num_batched_tokens")}),
                     8192);
  if (tokens > 0) set_unless(entry, "max_batched_tokens", ranks * tokens, usual);
  if (tokens < 0) draft_.list_as_not_modelled(engine + "chunked_prefill_size", "-1");
}

Node Engines::generator(const Generation& job, const ModelShape& shape) {
  Node entry = Node::map({{"mesh", job.mesh}});
  int schedulers = add_grid(entry, rollout_key(""), shape);
  const std::string engine = rollout_key(fmt::format("engine_kwargs.{}.", entry.find("backend")->scalar));
  if (s_.flag(engine + "enable_dp_attention", false))
    schedulers = sglang_schedulers(s_, draft_, engine + "dp_size", schedulers, entry);
  split_attention(entry, schedulers);
  double fraction = s_.number(rollout_key("gpu_memory_utilization"), 0.5);
  if (job.trainer == Trainer::fully_async)
    fraction = s_.number(rollout_key("standalone_gpu_memory_utilization"), fraction);
  entry.set("memory_fraction", Node::real(fraction));
  add_limits(entry, job, engine, schedulers);
  if (job.context > job.longest) entry.set("max_model_len", Node::integer(job.context));
  if (job.context > 0 && job.context < job.longest)
    draft_.note(fmt::format("{} is {}, but sequences are taken to reach prompt + response, {}",
                            rollout_key("max_model_len"), job.context, job.longest));
  if (job.context == 0 && release_ >= Release{0, 7, 0})
    draft_.assume("placement.generate.max_model_len",
                  "prompt + response, though verl uses the model's max_position_embeddings, which the "
                  "cache must hold");
  add_cuda_graph(entry, engine, schedulers);
  add_speculation(entry);
  if (shape.lora_rank > 0 && s_.flag("actor_rollout_ref.model.lora.merge", false))
    entry.set("merged_adapters", Node::boolean(true));
  if (s_.has(engine + "async_scheduling"))
    entry.set("async_scheduling", Node::boolean(s_.flag(engine + "async_scheduling", true)));
  if (s_.flag(engine + "disable_overlap_schedule", false))
    entry.set("async_scheduling", Node::boolean(false));
  if (!s_.flag(s_.first_of({engine + "enable_prefix_caching", rollout_key("enable_prefix_caching")}), true) ||
      s_.flag(engine + "disable_radix_cache", false))
    entry.set("prefix_cache", Node::boolean(false));
  if (s_.text(rollout_key("dtype")) == "float16") entry.set("precision", Node::text("fp16"));
  if (const std::string quantization = s_.text(rollout_key("quantization")); quantization == "fp8") {
    entry.set("precision", Node::text("fp8"));
  } else if (!quantization.empty()) {
    draft_.list_as_not_modelled(rollout_key("quantization"), quantization);
  }
  if (s_.text(engine + "kv_cache_dtype").starts_with("fp8")) entry.set("kv_precision", Node::text("fp8"));
  // See __exit__ in workers/sharding_manager/.
  const bool always_sleeps = release_ >= Release{0, 3} && release_ < kSleepsOnRequest;
  if ((s_.flag(rollout_key("free_cache_engine"), true) || always_sleeps) && !generates_apart(job.trainer))
    entry.set("offload", Node::boolean(true));
  return entry;
}

}  // namespace sim::verl
