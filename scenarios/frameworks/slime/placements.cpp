#include "scenarios/frameworks/slime/placements.h"

#include "scenarios/frameworks/common/attention_split.h"
#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/slime/model_flags.h"

namespace sim::slime {
namespace {

/// Gives a flag the name that it has in Megatron's config, which the common readers expect.
void rename_flag(Settings& s, const std::string& flag, std::string key = "") {
  if (key.empty()) std::ranges::replace_copy(flag, std::back_inserter(key), '-', '_');
  if (const std::optional<std::string> value = s.raw(flag)) {
    if (shell::Unknowns::any_in(*value)) throw s.unresolved(flag, *value);
    s.set("megatron." + key, *value, s.error_at(flag, "").errors().front().position);
  }
}

/// Lists a flag as not modelled unless it has one of the values that the estimates stand for.
void expect_one_of(Settings& s, const std::string& flag, std::initializer_list<std::string_view> usual,
                   Draft& draft) {
  const std::optional<std::string> value = s.raw(flag);
  if (value && std::ranges::count(usual, *value) == 0)
    draft.list_as_not_modelled("--" + flag, s.unknowns().as_written(*value));
}

void add_stages(Settings& s, int layers, int pp, Node& entry, Draft& draft) {
  rename_flag(s, "decoder-first-pipeline-num-layers", "num_layers_in_first_pipeline_stage");
  rename_flag(s, "decoder-last-pipeline-num-layers", "num_layers_in_last_pipeline_stage");
  for (const std::string flag : {"account-for-embedding-in-pipeline-split",
                                 "account-for-loss-in-pipeline-split", "pipeline-model-parallel-layout"})
    rename_flag(s, flag);
  if (pp == 1 && (s.has("decoder-first-pipeline-num-layers") || s.has("decoder-last-pipeline-num-layers")))
    draft.expect_refusal(
        "the layers of the first or the last stage need --pipeline-model-parallel-size above 1");
  const int counted_ends = static_cast<int>(s.flag("account-for-embedding-in-pipeline-split", false)) +
                           static_cast<int>(s.flag("account-for-loss-in-pipeline-split", false));
  const int per_stage = s.count("num-layers-per-virtual-pipeline-stage", 0);
  int vpp = s.count("num-virtual-stages-per-pipeline-rank",
                    per_stage > 0 ? std::max(1, (layers + counted_ends) / pp / per_stage) : 1);
  const Node stages = read_megatron_stages(s, "megatron.", layers, pp, vpp);
  if (s.has("pipeline-model-parallel-layout")) vpp = std::max<int>(1, std::ssize(stages.items) / pp);
  set_unless(entry, "vpp", pp > 1 ? vpp : 1, 1);
  if (!stages.is_null()) entry.set("stage_layers", stages);
}

void add_megatron(Settings& s, const ModelShape& shape, Node& entry, Draft& draft) {
  const int tp = s.count("tensor-model-parallel-size", 1);
  const int pp = s.count("pipeline-model-parallel-size", 1);
  const int ep = s.count("expert-model-parallel-size", 1);
  const int etp = s.count("expert-tensor-parallel-size", tp);
  set_unless(entry, "tp", tp, 1);
  set_unless(entry, "pp", pp, 1);
  set_unless(entry, "ep", shape.experts > 0 ? ep : 1, 1);
  set_unless(entry, "etp", shape.experts > 0 ? etp : tp, tp);
  if (shape.experts == 0 && ep > 1)
    draft.expect_refusal("--expert-model-parallel-size needs a model with experts");
  add_stages(s, shape.layers, pp, entry, draft);
  if (!s.flag("sequence-parallel", false) && tp > 1) entry.set("sequence_parallel", Node::boolean(false));
  for (const std::string flag :
       {"recompute-granularity", "recompute-method", "recompute-num-layers", "recompute-modules"})
    rename_flag(s, flag);
  std::vector<std::string> left_out;
  const Node recompute = read_megatron_recompute(
      s, "megatron.", s.flag("recompute-activations", false) ? "selective" : "", left_out);
  if (!recompute.is_null()) entry.set("recompute", recompute);
  for (std::string& note : left_out) draft.note(std::move(note));
  // With bf16 weights, Megatron reduces in fp32 unless it is told otherwise.
  if (s.flag("grad-reduce-in-bf16", false) || s.text("main-grads-dtype") == "bf16") {
    if (!s.flag("accumulate-allreduce-grads-in-fp32", false))
      entry.set("gradient_precision", Node::text("bf16"));
  }
  if (s.flag("optimizer-cpu-offload", false)) entry.set("cpu_optimizer", Node::boolean(true));
  if (s.flag("overlap-grad-reduce", false)) entry.set("dp_overlap", Node::boolean(true));
  if (s.has("fp8-format") && !s.text("fp8-format").empty()) entry.set("precision", Node::text("fp8"));
  if (mentions(s.text("attention-backend"), {"^unfused$", "^local$"}))
    entry.set("flash_attention", Node::boolean(false));
  if (s.flag("moe-enable-deepep", false) && shape.experts > 0)
    set_at(draft.section("calibration"), {"slime", "dispatches_by_domain"}, Node::integer(1));
}

/// See backends/fsdp_utils/arguments.py.
void add_fsdp(Settings& s, Node& entry, Draft& draft) {
  if (s.flag("gradient-checkpointing", false)) entry.set("recompute", Node::text("full"));
  if (s.flag("fsdp-cpu-offload", false)) entry.set("cpu_optimizer", Node::boolean(true));
  if (s.text("attn-implementation") == "flash_attention_3")
    set_at(draft.section("calibration"), {"slime", "fsdp_uses_flash2"}, Node::integer(0));
  expect_one_of(s, "attn-implementation", {"flash_attention_2", "flash_attention_3"}, draft);
}

/// Gives the count of an engine's ranks that each schedule requests of their own.
int add_engine_grid(Settings& s, const ModelShape& shape, Node& entry, Draft& draft) {
  const int devices = s.count("rollout-num-gpus-per-engine", 1);
  const std::string pp_key = s.first_of({"sglang-pp-size", "sglang-pipeline-parallel-size"});
  const int pp = s.count(pp_key, 1);
  if (devices % pp != 0) throw s.error_at(pp_key, "slime needs this to divide --rollout-num-gpus-per-engine");
  const int tp = devices / pp;
  const int ep = s.count(s.first_of({"sglang-ep-size", "sglang-expert-parallel-size"}), 1);
  // DeepEP, and the switches of older releases, spread the experts over all the ranks.
  const bool has_deepep = s.text("sglang-moe-a2a-backend", "none") != "none";
  const bool spreads =
      s.flag(s.first_of({"sglang-enable-ep-moe", "sglang-enable-deepep-moe"}), false) || has_deepep;
  set_unless(entry, "tp", tp, 1);
  set_unless(entry, "pp", pp, 1);
  set_unless(entry, "ep", shape.experts == 0 ? 1 : (spreads ? tp : ep), 1);
  const std::string dp_key = s.first_of({"sglang-dp-size", "sglang-data-parallel-size"});
  if (!s.flag("sglang-enable-dp-attention", false)) {
    if (s.count(dp_key, 1) == 1) return 1;
    draft.expect_refusal("--sglang-dp-size needs --sglang-enable-dp-attention");
  }
  const int dp = sglang_schedulers(s, draft, dp_key, 1, entry);
  split_attention(entry, dp);
  return dp;
}

void add_speculation(Settings& s, Node& entry, Draft& draft) {
  constexpr double kAssumedAcceptance = 0.7;
  const int steps = s.count("sglang-speculative-num-steps", 3);
  expect_one_of(s, "sglang-speculative-eagle-topk", {"1"}, draft);
  if (s.text("sglang-speculative-algorithm").empty()) return;
  if (!s.has("sglang-speculative-num-steps"))
    draft.assume("placement.generate.draft_tokens", std::to_string(steps));
  entry.set("draft_tokens", Node::integer(steps));
  entry.set("draft_acceptance", Node::real(kAssumedAcceptance));
  draft.assume("placement.generate.draft_acceptance", fmt::format("{}", kAssumedAcceptance));
}

}  // namespace

Node trainer_entry(Settings& s, const ModelShape& shape, Draft& draft) {
  const std::string backend = s.text("train-backend", "megatron");
  if (backend != "megatron" && backend != "fsdp")
    throw s.error_at("train-backend", "expected megatron or fsdp");
  Node entry = Node::map({{"mesh", Node()}, {"backend", Node::text(backend)}});
  if (s.flag("fp16", false)) entry.set("precision", Node::text("fp16"));
  if (backend == "fsdp") {
    add_fsdp(s, entry, draft);
  } else {
    add_megatron(s, shape, entry, draft);
  }
  const int cp = s.count("context-parallel-size", 1);
  set_unless(entry, "cp", cp, 1);
  const int sequences = s.count("micro-batch-size", 1);
  const int tokens = s.count("max-tokens-per-gpu", 0);
  if (!s.flag("use-dynamic-batch-size", false)) {
    entry.set("micro_batch", Node::integer(sequences));
    if (tokens > 0) draft.note("--max-tokens-per-gpu has no effect without --use-dynamic-batch-size");
  } else if (tokens > 0) {
    entry.set("micro_tokens", Node::integer(std::int64_t{tokens} * cp));
  } else {
    throw s.error_at("use-dynamic-batch-size", "slime needs --max-tokens-per-gpu with this");
  }
  if (s.count("log-probs-max-tokens-per-gpu", tokens) != tokens)
    draft.note(
        "slime accepts --log-probs-max-tokens-per-gpu, but every pass has the micro-batches of training");
  if (s.number("entropy-coef", 0) != 0) entry.set("entropy", Node::boolean(true));
  expect_one_of(s, "optimizer", {"adam"}, draft);
  return entry;
}

Node engine_entry(Settings& s, const ModelShape& shape, int most_requests, Draft& draft) {
  constexpr double kAssumedFraction = 0.8;
  Node entry = Node::map({{"mesh", Node()}, {"backend", Node::text("sglang")}});
  const int schedulers = add_engine_grid(s, shape, entry, draft);
  if (s.flag("fp16", false)) entry.set("precision", Node::text("fp16"));
  const Precision stored = precision_of_checkpoint(s.raw("hf-checkpoint").value_or(""), shape);
  if (stored != Precision::bf16) entry.set("precision", Node::text(name_of(stored)));
  entry.set("memory_fraction", Node::real(s.number("sglang-mem-fraction-static", kAssumedFraction)));
  if (!s.has("sglang-mem-fraction-static"))
    draft.assume("placement.generate.memory_fraction",
                 fmt::format("{}; SGLang works it out from the device", kAssumedFraction));
  const int requests = s.count("sglang-max-running-requests", most_requests);
  set_unless(entry, "max_sequences", requests, 256);
  const int chunk = s.count("sglang-chunked-prefill-size", 8192, -1);
  const int prefill = s.count("sglang-max-prefill-tokens", 16384);
  set_unless(entry, "max_batched_tokens", std::max(requests, chunk > 0 ? chunk : prefill),
             std::max(requests, 8192));
  const int largest =
      std::max(s.count("sglang-cuda-graph-max-bs", 0), s.text("sglang-cuda-graph-bs").starts_with('[')
                                                           ? s.largest_count("sglang-cuda-graph-bs")
                                                           : s.count("sglang-cuda-graph-bs", 0));
  set_unless(entry, "cuda_graph", std::int64_t{largest} * schedulers, 0);
  if (s.flag("sglang-disable-cuda-graph", false)) entry.set("cuda_graph", Node::boolean(false));
  if (s.flag("sglang-disable-radix-cache", false)) entry.set("prefix_cache", Node::boolean(false));
  if (s.flag("sglang-disable-overlap-schedule", false)) entry.set("async_scheduling", Node::boolean(false));
  if (s.text("sglang-kv-cache-dtype").starts_with("fp8")) entry.set("kv_precision", Node::text("fp8"));
  if (s.text(s.first_of({"router-policy", "sglang-router-policy"})) == "round_robin")
    entry.set("routing", Node::text("round_robin"));
  expect_one_of(s, "sglang-attention-backend", {"fa3", "flashinfer", "nsa"}, draft);
  expect_one_of(s, "sglang-dtype", {"auto", "bfloat16"}, draft);
  add_speculation(s, entry, draft);
  return entry;
}

}  // namespace sim::slime
