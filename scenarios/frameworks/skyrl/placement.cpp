#include "scenarios/frameworks/skyrl/placement.h"

#include "scenarios/frameworks/common/attention_split.h"
#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/skyrl/keys.h"
#include "topology/cluster.h"

namespace sim::skyrl {
namespace {

constexpr double kAssumedAcceptance = 0.7;

}  // namespace

Entries::Entries(Settings& settings, Draft& draft, const Release& release)
    : s_(settings), draft_(draft), release_(release), strategy_(s_.text("trainer.strategy", "fsdp2")) {
  if (!mentions(strategy_, {"^fsdp$", "^fsdp2$", "^megatron$"}))
    throw s_.error_at("trainer.strategy", fmt::format("{} is not imported; expected fsdp, fsdp2 or megatron",
                                                      in_quotes(strategy_)));
}

std::string Entries::engine(std::string_view name) { return engine_key(s_, name); }

std::string Entries::engine_argument(std::string_view name) {
  const std::string argument = engine(fmt::format("engine_init_kwargs.{}", name));
  return s_.has(argument) ? argument : engine(name);
}

std::int64_t Entries::engine_devices() {
  std::int64_t devices = 1;
  for (const std::string_view name :
       {"num_engines", "tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"}) {
    devices *= s_.count(engine(name), 1);
    if (devices > kMostDevices)
      throw s_.error_at(engine(name), fmt::format("the limit is {} devices", kMostDevices));
  }
  return devices;
}

int Entries::context() { return s_.count(engine("engine_init_kwargs.max_model_len"), 0); }

/// vLLM's data-parallel ranks split the experts among them, and so are one replica. Gives how many schedulers
/// a replica has.
int Entries::add_engine_grid(Node& entry, const ModelShape& shape) {
  const int tp = s_.count(engine("tensor_parallel_size"), 1);
  const int dp = s_.count(engine("data_parallel_size"), 1);
  const int ep = s_.count(engine("expert_parallel_size"), 1);
  if (ep > 1 && ep != tp * dp)
    draft_.expect_refusal("the engines' expert_parallel_size must be 1, or tensor x data parallel size");
  const int schedulers = shape.experts > 0 ? dp : 1;
  set_unless(entry, "tp", tp * schedulers, 1);
  set_unless(entry, "pp", s_.count(engine("pipeline_parallel_size"), 1), 1);
  if (shape.experts > 0 && ep > 1) set_unless(entry, "ep", tp * dp, 1);
  split_attention(entry, schedulers);
  return schedulers;
}

/// See _apply_mtp_config in train/utils/utils.py.
void Entries::add_speculation(Node& entry) {
  const int by_mtp =
      s_.flag("trainer.mtp.enabled", false) ? s_.count("trainer.mtp.num_speculative_tokens", 1) : 0;
  const int drafts = s_.count(engine("speculative_config.num_speculative_tokens"), by_mtp);
  if (drafts == 0) return;
  entry.set("draft_tokens", Node::integer(drafts));
  entry.set("draft_acceptance", Node::real(kAssumedAcceptance));
  draft_.assume("placement.generate.draft_acceptance", fmt::format("{}", kAssumedAcceptance));
}

void Entries::add_engine(Node& entry, const ModelShape& shape, int longest) {
  const std::string backend = s_.text(engine("backend"), "vllm");
  if (backend != "vllm" && backend != "sglang") throw s_.error_at(engine("backend"), "expected vllm");
  entry.set("backend", Node::text(backend));
  const std::int64_t schedulers = add_engine_grid(entry, shape);
  entry.set("memory_fraction", Node::real(s_.number(engine_argument("gpu_memory_utilization"), 0.8)));
  const std::int64_t sequences = schedulers * s_.count(engine_argument("max_num_seqs"), 1024);
  set_unless(entry, "max_sequences", sequences, 256);
  set_unless(entry, "max_batched_tokens",
             schedulers * s_.count(engine_argument("max_num_batched_tokens"), 8192),
             std::max<std::int64_t>(8192, sequences));
  if (context() > longest) entry.set("max_model_len", Node::integer(context()));
  if (context() == 0)
    draft_.assume("placement.generate.max_model_len",
                  "the longest sequence, though vLLM uses the model's max_position_embeddings, which the "
                  "cache must hold");
  // An engine that serves adapters gets its graphs whatever the key says: see SkyRLTrainConfig.
  const bool merges = is_megatron() && s_.flag("trainer.policy.megatron_config.lora_config.merge_lora", true);
  if (shape.lora_rank > 0 && merges) entry.set("merged_adapters", Node::boolean(true));
  const bool needs_graphs = shape.lora_rank > 0 && !merges && release_ >= Release{0, 2};
  if (s_.flag(engine_argument("enforce_eager"), release_ < Release{0, 3}) && !needs_graphs) {
    entry.set("cuda_graph", Node::boolean(false));
  } else {
    const std::string graphs = "engine_init_kwargs.compilation_config.";
    const int largest = std::max(s_.count(engine(graphs + "max_cudagraph_capture_size"), 0),
                                 s_.largest_count(engine(graphs + "cudagraph_capture_sizes")));
    set_unless(entry, "cuda_graph", schedulers * largest, 0);
  }
  if (!s_.flag(engine_argument("enable_prefix_caching"), true))
    entry.set("prefix_cache", Node::boolean(false));
  if (const std::string key = engine("engine_init_kwargs.async_scheduling"); s_.has(key))
    entry.set("async_scheduling", Node::boolean(s_.flag(key, true)));
  if (s_.text(engine("model_dtype")) == "float16") entry.set("precision", Node::text("fp16"));
  const std::string quantization_key = engine("engine_init_kwargs.quantization");
  if (const std::string quantization = s_.text(quantization_key); quantization == "fp8") {
    entry.set("precision", Node::text("fp8"));
  } else if (!quantization.empty()) {
    draft_.list_as_not_modelled(quantization_key, quantization);
  }
  if (s_.text(engine("engine_init_kwargs.kv_cache_dtype")).starts_with("fp8"))
    entry.set("kv_precision", Node::text("fp8"));
  add_speculation(entry);
}

int Entries::micro_tokens() { return std::max(0, s_.count("trainer.max_tokens_per_microbatch", -1, -1)); }

bool Entries::packs() {
  return s_.flag(s_.first_of({"trainer.remove_microbatch_padding", "trainer.use_sample_packing"}), true);
}

/// See distributed/fsdp_strategy.py. Before 0.3, `fsdp` is FSDP1.
void Entries::add_fsdp(Node& entry, const std::string& role) {
  const std::string prefix = fmt::format("trainer.{}.fsdp_config.", role);
  if (strategy_ == "fsdp" && release_ < Release{0, 3}) entry.set("fsdp_version", Node::integer(1));
  if (const int ulysses = s_.count(fmt::format("trainer.{}.sequence_parallel_size", role), 1); ulysses > 1) {
    entry.set("cp", Node::integer(ulysses));
    entry.set("cp_mode", Node::text("ulysses"));
  }
  const std::string pool = fmt::format("trainer.placement.{}_num_", role);
  const int shards = s_.count(prefix + "fsdp_size", -1, -1);
  if (shards > 0 && shards < std::int64_t{s_.count(pool + "nodes", 1)} * s_.count(pool + "gpus_per_node", 1))
    entry.set("shard_size", Node::integer(shards));
  const std::string reshards = lower_case(s_.text(prefix + "reshard_after_forward", "true"));
  if (reshards == "false") entry.set("zero", Node::integer(2));
  if (reshards != "false" && reshards != "true")
    draft_.list_as_not_modelled(prefix + "reshard_after_forward", reshards);
  if (s_.flag(prefix + "cpu_offload", false)) entry.set("cpu_optimizer", Node::boolean(true));
  if (role == "ref") return;
  if (s_.flag("trainer.gradient_checkpointing", true)) entry.set("recompute", Node::text("full"));
  if (mentions(s_.text(prefix + "mixed_precision.reduce_dtype"), {"16$"}))
    entry.set("gradient_precision", Node::text("bf16"));
}

void Entries::add_megatron_training(Node& entry, const std::string& prefix) {
  const std::string transformer = prefix + "transformer_config_kwargs.";
  std::vector<std::string> left_out;
  const Node recompute = read_megatron_recompute(s_, transformer, "full", left_out);
  if (!recompute.is_null() && s_.flag("trainer.gradient_checkpointing", true) &&
      !is_given_as_null(s_, transformer + "recompute_granularity")) {
    entry.set("recompute", recompute);
    for (std::string& note : left_out) draft_.note(std::move(note));
    if (recompute.is_list() && !is_given_as_null(s_, transformer + "recompute_num_layers"))
      draft_.expect_refusal(
          fmt::format("selective recomputation needs {}recompute_num_layers=null", transformer));
  }
  if (!s_.flag(prefix + "ddp_config.grad_reduce_in_fp32", true))
    entry.set("gradient_precision", Node::text("bf16"));
  if (s_.flag(prefix + "ddp_config.overlap_grad_reduce", false)) entry.set("dp_overlap", Node::boolean(true));
  const double share = s_.number(prefix + "optimizer_config_kwargs.optimizer_offload_fraction", 0);
  if (!s_.flag(prefix + "optimizer_config_kwargs.optimizer_cpu_offload", false) || share <= 0) return;
  entry.set("cpu_optimizer", Node::boolean(true));
  if (share < 1) draft_.note(fmt::format("optimizer_offload_fraction={} is taken as 1", share));
}

/// See init_configs in workers/megatron/megatron_worker.py. The reference inherits none of the policy's
/// sizes.
void Entries::add_megatron(Node& entry, const std::string& role, const ModelShape& shape) {
  const std::string prefix = fmt::format("trainer.{}.megatron_config.", role);
  const std::string transformer = prefix + "transformer_config_kwargs.";
  const int tp = s_.count(prefix + "tensor_model_parallel_size", 1);
  const int pp = s_.count(prefix + "pipeline_model_parallel_size", 1);
  const int cp = s_.count(prefix + "context_parallel_size", 1);
  set_unless(entry, "tp", tp, 1);
  set_unless(entry, "pp", pp, 1);
  set_unless(entry, "cp", cp, 1);
  if (shape.experts > 0) {
    set_unless(entry, "ep", s_.count(prefix + "expert_model_parallel_size", 1), 1);
    set_unless(entry, "etp", s_.count(prefix + "expert_tensor_parallel_size", tp), tp);
  }
  if (const Node stages = read_megatron_stages(s_, transformer, shape.layers, pp, 1); !stages.is_null())
    entry.set("stage_layers", stages);
  if (!s_.flag(transformer + "sequence_parallel", true) && tp > 1)
    entry.set("sequence_parallel", Node::boolean(false));
  if (!s_.text(transformer + "fp8").empty()) entry.set("precision", Node::text("fp8"));
  if (s_.flag("trainer.fused_lm_head_logprob", false))
    entry.set("logits_chunk", Node::integer(s_.count("trainer.logprobs_chunk_size", 1024)));
  if (cp > 1 && !packs()) draft_.expect_refusal("Megatron's context parallelism needs the padding removed");
  if (s_.count(fmt::format("trainer.{}.sequence_parallel_size", role), 1) > 1)
    draft_.expect_refusal(fmt::format("Megatron needs trainer.{}.sequence_parallel_size=1", role));
  if (role != "ref") add_megatron_training(entry, prefix);
}

void Entries::add_worker(Node& entry, const std::string& role, const ModelShape& shape) {
  const bool on_megatron = is_megatron() && role != "critic";
  entry.set("backend", Node::text(on_megatron ? "megatron" : "fsdp"));
  on_megatron ? add_megatron(entry, role, shape) : add_fsdp(entry, role);
  const std::string count =
      fmt::format("trainer.micro_{}_batch_size_per_gpu", role == "ref" ? "forward" : "train");
  if (micro_tokens() > 0) {
    entry.set("micro_tokens", Node::integer(micro_tokens()));
  } else {
    entry.set("micro_batch", Node::integer(s_.count(count, 1)));
  }
  if (!packs()) entry.set("padded", Node::boolean(true));
  const bool by_default = release_ >= Release{0, 3};
  const bool expands =
      (by_default && s_.flag("trainer.use_expandable_segments", true)) ||
      mentions(s_.raw(std::string(kAllocatorVariable)).value_or(""), {"expandable_segments:True"});
  if (expands != by_default) entry.set("expandable_segments", Node::boolean(expands));
  if (role == "policy" && s_.flag("trainer.algorithm.use_entropy_loss", false))
    entry.set("entropy", Node::boolean(true));
}

Node Entries::inferring_like(const std::string& trainer) {
  Node entry = Node::map({{"like", Node::text(trainer)}});
  if (micro_tokens() == 0)
    entry.set("micro_batch", Node::integer(s_.count("trainer.micro_forward_batch_size_per_gpu", 1)));
  if (trainer == "train" && s_.flag("trainer.algorithm.use_entropy_loss", false))
    entry.set("entropy", Node::boolean(false));
  return entry;
}

}  // namespace sim::skyrl
