#include "scenarios/frameworks/verl/passes.h"

#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/verl/input.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

std::int64_t count_in(const Node& entry, std::string_view key) {
  return entry.find(key) != nullptr ? std::get<std::int64_t>(entry.find(key)->number) : 1;
}

}  // namespace

Passes::Passes(Settings& settings, Draft& draft, bool is_megatron, Release release, int devices,
               bool is_colocated)
    : s_(settings), draft_(draft), is_megatron_(is_megatron), release_(release), devices_(devices) {
  const bool expands = environment_expands_segments() || expands_segments_itself(release, is_colocated);
  if (expands != expands_segments_itself(release, true)) expandable_segments_ = expands;
}

/// The allocator's other options are listed as not modelled.
bool Passes::environment_expands_segments() {
  const std::string variable(kAllocatorVariable);
  const std::string key = s_.first_of({"ray_kwargs.ray_init.runtime_env.env_vars." + variable, variable});
  const std::string options = s_.unknowns().as_written(s_.raw(key).value_or(""));
  bool expands = false;
  for (const std::string_view option : split(options, ',')) {
    if (trim(option) == "expandable_segments:True" || trim(option) == "expandable_segments:False") {
      expands = trim(option).ends_with("True");
    } else if (!trim(option).empty()) {
      draft_.list_as_not_modelled(variable, std::string(trim(option)));
    }
  }
  return expands;
}

std::string Passes::engine_key(const Worker& worker, const std::string& name) {
  const auto given = std::find_if(worker.engine.begin(), worker.engine.end(),
                                  [&](const std::string& prefix) { return s_.has(prefix + name); });
  return (given != worker.engine.end() ? *given : worker.engine.front()) + name;
}

/// Gradients follow the weights.
void Passes::add_offload(Node& entry, const Worker& worker, bool everything) {
  const bool weights = s_.flag(engine_key(worker, "param_offload"), false) || everything;
  const bool optimizer = s_.flag(worker.engine.front() + "optimizer_offload", false) || everything;
  s_.raw(worker.engine.front() + "grad_offload");
  if (weights && (optimizer || !worker.trains)) {
    entry.set("offload", Node::boolean(true));
  } else if (worker.trains && (weights || optimizer)) {
    entry.set("offload", weights ? Node::list({Node::text("weights"), Node::text("gradients")})
                                 : Node::list({Node::text("optimizer")}));
  }
}

/// The reference has the actor's strategy, which it may change from 0.8. In 0.4.1 the others inherit it too.
bool Passes::is_fsdp2(const Worker& worker) {
  if (worker.own.empty()) return s_.text(engine_key(worker, "strategy")) == "fsdp2";
  const std::string actors = s_.text("actor_rollout_ref.actor.strategy");
  const bool is_reference = worker.own.ends_with(".ref.");
  if (is_reference && release_ < Release{0, 8}) return actors == "fsdp2";
  return s_.text(worker.own + "strategy", is_reference || release_ == Release{0, 4, 1} ? actors : "") ==
         "fsdp2";
}

void Passes::add_model_dtype(Node& entry, const Worker& worker) {
  const std::string key = engine_key(worker, "model_dtype");
  const std::string dtype = s_.text(key);
  if (mentions(dtype, {"16$"})) {
    entry.set("master_precision", Node::text("bf16"));
  } else if (!dtype.empty() && !mentions(dtype, {"32$"})) {
    throw s_.error_at(key, fmt::format("expected fp32, bf16 or fp16, not {}", in_quotes(dtype)));
  } else if (!dtype.empty() && !worker.trains && release_ < Release{0, 6}) {
    // The reference of these releases is always taken to be stored in 16 bits.
    draft_.list_as_not_modelled(key, dtype);
  }
}

void Passes::add_fsdp(Node& entry, const Worker& worker, const ModelShape& shape) {
  const std::string ulysses = "ulysses_sequence_parallel_size";
  entry.set("backend", Node::text("fsdp"));
  // The older spelling wins when it is above 1, and the reference inherits only that one.
  const int inherited = worker.own.ends_with(".ref.") ? s_.count("actor_rollout_ref.actor." + ulysses, 1) : 1;
  const int older = s_.count(worker.own + ulysses, inherited);
  const int newer = s_.count(engine_key(worker, ulysses), 1);
  if (const int cp = older > 1 ? older : newer; cp > 1) {
    entry.set("cp", Node::integer(cp));
    entry.set("cp_mode", Node::text("ulysses"));
  }
  if (!s_.flag(engine_key(worker, "reshard_after_forward"), true)) entry.set("zero", Node::integer(2));
  if (const int shards = s_.count(engine_key(worker, "fsdp_size"), -1, -1); shards > 0 && shards < devices_)
    entry.set("shard_size", Node::integer(shards));
  if (shape.experts > 0) {
    const std::string veomni = "veomni.expert_parallel_size";
    const int actors = worker.trains ? 1 : s_.count("actor_rollout_ref.actor." + veomni, 1);
    if (s_.text("model_engine") == "veomni")
      set_unless(entry, "ep", s_.count(worker.own + veomni, actors), 1);
  }
  const bool fsdp2 = is_fsdp2(worker);
  if (fsdp2) entry.set("fsdp_version", Node::integer(2));
  if (const std::string key = engine_key(worker, "strategy"); !fsdp2 && s_.text(key) == "fsdp2")
    draft_.note(fmt::format("{} is left out: {}strategy decides, and it is FSDP1", key, worker.own));
  add_model_dtype(entry, worker);
  const std::string policy = engine_key(worker, "offload_policy");
  const bool has_policy = s_.flag(policy, false);
  // A model that only infers is always streamed in from the host.
  add_offload(entry, worker, !worker.trains);
  if (!worker.trains) return;
  // VeOmni has its own loop over micro-batches, which reduces after each.
  if (s_.text("model_engine") == "veomni") entry.set("deferred_reduction", Node::boolean(false));
  if (s_.flag(worker.model + "enable_gradient_checkpointing", true))
    entry.set("recompute", Node::text("full"));
  if (mentions(s_.text(engine_key(worker, "mixed_precision.reduce_dtype")), {"bf", "16"}))
    entry.set("gradient_precision", Node::text("bf16"));
  if (s_.flag(worker.model + "enable_activation_offload", false))
    entry.set("activation_offload", Node::boolean(true));
  if (has_policy && fsdp2) entry.set("cpu_optimizer", Node::boolean(true));
  if (has_policy && !fsdp2)
    draft_.note(fmt::format("{} is left out: verl reads it only with strategy=fsdp2", policy));
}

/// See _resolve_override_ddp_config in workers/engine/megatron/transformer_impl.py.
bool Passes::has_16_bit_gradients(const Worker& worker) {
  const std::string optimizer = worker.own + "optim.";
  const bool is_precision_aware = s_.flag(optimizer + "use_precision_aware_optimizer", false);
  const bool asks = mentions(s_.text(optimizer + "main_grads_dtype"), {"16$"});
  if (asks && !is_precision_aware)
    draft_.note(fmt::format(
        "{0}main_grads_dtype is left out: verl reads it only with {0}use_precision_aware_optimizer=True",
        optimizer));
  for (const std::string moment : {"exp_avg_dtype", "exp_avg_sq_dtype"}) {
    if (const std::string dtype = s_.text(optimizer + moment, "fp32"); is_precision_aware && dtype != "fp32")
      draft_.list_as_not_modelled(optimizer + moment, dtype);
  }
  return !s_.flag(engine_key(worker, "override_ddp_config.grad_reduce_in_fp32"),
                  !(asks && is_precision_aware));
}

void Passes::add_megatron(Node& entry, const Worker& worker, const ModelShape& shape) {
  const auto size = [&](const std::string& name, int fallback) {
    return s_.count(engine_key(worker, name), fallback);
  };
  const int tp = size("tensor_model_parallel_size", 1);
  const int pp = size("pipeline_model_parallel_size", 1);
  const int written_vpp = size("virtual_pipeline_model_parallel_size", 1);
  const int ep = size("expert_model_parallel_size", 1);
  const int etp = size("expert_tensor_parallel_size", tp);
  const std::string overrides = engine_key(worker, "override_transformer_config") + '.';
  // A printed config repeats the actor's overrides for the reference. A script may add only a few of its own.
  const bool has_own_stages = s_.has(overrides + "num_layers_in_first_pipeline_stage") ||
                              s_.has(overrides + "num_layers_in_last_pipeline_stage") ||
                              s_.has(overrides + "pipeline_model_parallel_layout") ||
                              s_.has(overrides + "account_for_loss_in_pipeline_split");
  const Node stages = read_megatron_stages(
      s_, has_own_stages ? overrides : worker.engine.back() + "override_transformer_config.", shape.layers,
      pp, written_vpp);
  set_unless(entry, "tp", tp, 1);
  set_unless(entry, "pp", pp, 1);
  set_unless(entry, "cp", size("context_parallel_size", 1), 1);
  set_unless(entry, "vpp", pp == 1 ? 1 : std::max<std::int64_t>(written_vpp, std::ssize(stages.items) / pp),
             1);
  set_unless(entry, "ep", shape.experts > 0 ? ep : 1, 1);
  set_unless(entry, "etp", shape.experts > 0 ? etp : tp, tp);
  if (!stages.is_null()) entry.set("stage_layers", stages);
  if (!s_.flag(worker.engine.front() + "sequence_parallel", true) && tp > 1)
    entry.set("sequence_parallel", Node::boolean(false));
  const bool shards_optimizer = s_.flag(worker.engine.front() + "use_distributed_optimizer", true);
  set_unless(entry, "zero",
             s_.flag(worker.engine.front() + "use_megatron_fsdp", false)
                 ? 3
                 : (shards_optimizer || !worker.trains ? 1 : 0),
             1);
  add_offload(entry, worker, false);
  std::vector<std::string> left_out;
  const Node recompute = read_megatron_recompute(s_, overrides, "", left_out);
  if (!worker.trains) return;
  if (!recompute.is_null()) entry.set("recompute", recompute);
  for (std::string& note : left_out) draft_.note(std::move(note));
  const std::string optimizer = worker.own + "optim.override_optimizer_config.";
  if (s_.flag(optimizer + "optimizer_cpu_offload", false)) {
    entry.set("cpu_optimizer", Node::boolean(true));
    if (const double share = s_.number(optimizer + "optimizer_offload_fraction", 1); share < 1)
      draft_.note(fmt::format("optimizer_offload_fraction={} is taken as 1", share));
  }
  if (has_16_bit_gradients(worker)) entry.set("gradient_precision", Node::text("bf16"));
  if (s_.flag(engine_key(worker, "override_ddp_config.overlap_grad_reduce"), false))
    entry.set("dp_overlap", Node::boolean(true));
  if (s_.flag(overrides + "moe_enable_deepep", false)) {
    s_.raw(overrides + "moe_token_dispatcher_type");
    set_at(draft_.section("calibration"), {"verl", "dispatches_by_domain"}, Node::integer(1));
  }
}

/// A scenario has one kernel for each backend, so a worker that differs from the first is only listed.
void Passes::read_attention_kernel(const Worker& worker) {
  const std::string key = is_megatron_ ? engine_key(worker, "override_transformer_config.attention_backend")
                                       : worker.model + "override_config.attn_implementation";
  const std::string_view megatron_default = release_ >= Release{0, 6, 0} ? "flash" : "auto";
  const std::string kernel = s_.text(key, is_megatron_ ? megatron_default : "flash_attention_2");
  const bool is_newer = mentions(kernel, {"^auto$", "^fused$", "^flash_attention_3$", "^flash_attention_4$"});
  const bool is_known = is_newer || mentions(kernel, {"^flash$", "^flash_attention_2$"});
  if (!uses_flash2_) uses_flash2_ = !is_newer;
  if (!is_known || *uses_flash2_ == is_newer) draft_.list_as_not_modelled(key, kernel);
  if (!*uses_flash2_) {
    set_at(draft_.section("calibration"),
           {"verl", is_megatron_ ? "megatron_uses_flash2" : "fsdp_uses_flash2"}, Node::integer(0));
  }
}

Node Passes::layout(const Worker& worker, const ModelShape& shape) {
  Node entry = Node::map();
  is_megatron_ ? add_megatron(entry, worker, shape) : add_fsdp(entry, worker, shape);
  read_attention_kernel(worker);
  if (s_.text(worker.engine.front() + "dtype") == "float16") entry.set("precision", Node::text("fp16"));
  // From 0.8 the model's key overwrites that of Megatron's engine: see workers/engine_workers.py.
  const bool model_packs = s_.flag(worker.model + "use_remove_padding", release_ >= Release{0, 7, 0});
  const std::string own_key = engine_key(worker, "use_remove_padding");
  const bool engine_packs = !is_megatron_ || s_.flag(own_key, true);
  if (is_megatron_ && release_ < kUnifiedWorkers ? !engine_packs : !model_packs)
    entry.set("padded", Node::boolean(true));
  if (!engine_packs && model_packs && release_ >= kUnifiedWorkers)
    draft_.note(
        fmt::format("{} is left out: from 0.8 {}use_remove_padding overwrites it", own_key, worker.model));
  const bool is_fused =
      s_.flag(worker.own + "use_fused_kernels", s_.flag(worker.model + "use_fused_kernels", false));
  if (is_fused && shape.head == Head::lm)
    entry.set("logits_chunk", Node::integer(fused_slice(is_megatron_ ? Backend::megatron : Backend::fsdp)));
  if (expandable_segments_) entry.set("expandable_segments", Node::boolean(*expandable_segments_));
  return entry;
}

void Passes::add_tiled_mlp(Node& layout, const std::string& model, const Sizing& sizing, int longest) {
  const std::string key = model + "tiled_mlp.enabled";
  if (!s_.flag(key, false)) return;
  if (is_megatron_ || !tiles_mlps(release_)) {
    draft_.note(fmt::format("{} is left out: it works only on FSDP, in verl 0.7 and 0.7.1", key));
    return;
  }
  if (layout.find("fsdp_version") == nullptr)
    throw s_.error_at(key, "verl refuses this without strategy=fsdp2");
  // mlp_chunk = ceil(tokens of a device / num_shards)
  const std::int64_t tokens = sizing.is_dynamic
                                  ? sizing.tokens_a_device
                                  : std::int64_t{longest} * s_.count(sizing.sequences_key + "_per_gpu", 1);
  layout.set("mlp_chunk",
             Node::integer(divide_rounding_up(tokens, s_.count(model + "tiled_mlp.num_shards", 4))));
}

void Passes::size_micro_batch(Node& entry, const Node& layout, const Sizing& sizing) {
  const std::int64_t cp = count_in(layout, "cp");
  const int each = s_.count(sizing.sequences_key + "_per_gpu", 0);
  const int all = s_.count(sizing.sequences_key, 0);
  if (sizing.is_dynamic) {
    entry.set("micro_tokens", Node::integer(sizing.tokens_a_device * cp));
    return;
  }
  const double replicas =
      std::max(1.0, 1.0 * devices_ / static_cast<double>(cp) /
                        static_cast<double>(count_in(layout, "tp") * count_in(layout, "pp")));
  entry.set("micro_batch",
            Node::integer(each > 0 ? each
                                   : std::max<std::int64_t>(
                                         1, static_cast<std::int64_t>(all / replicas) * sizing.samples)));
  if (each == 0 && all == 0)
    draft_.note(
        fmt::format("{}_per_gpu is not given, which verl refuses; it is taken as 1", sizing.sequences_key));
}

}  // namespace sim::verl
