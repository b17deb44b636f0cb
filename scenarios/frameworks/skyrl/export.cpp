// A plan as SkyRL's keys, spelt as its release spells them. Defaults are written too, so that the keys also
// serve after a user's own.
#include "scenarios/frameworks/common/export.h"

#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/common/pools.h"
#include "scenarios/frameworks/skyrl/episodes.h"
#include "scenarios/frameworks/skyrl/keys.h"
#include "scenarios/frameworks/skyrl/skyrl.h"

namespace sim::skyrl {
namespace {

Trainer trainer_for(const Rpc& generate) {
  if (generate.stream) return Trainer::fully_async;
  return generate.staleness > 0 ? Trainer::one_step_off : Trainer::synchronous;
}

std::string_view module_of(Trainer trainer) {
  switch (trainer) {
    case Trainer::one_step_off: return "examples.train.async.main_async";
    case Trainer::fully_async: return "examples.train.fully_async.main_fully_async";
    case Trainer::synchronous: break;
  }
  return "skyrl.train.entrypoints.main_base";
}

/// It refers to its arguments.
class PlanWriter {
 public:
  PlanWriter(const Scenario& scenario, const Roles& roles, Overrides& out)
      : scenario_(scenario),
        roles_(roles),
        out_(out),
        policy_(*roles.train->placement),
        is_recent_(scenario.software.framework >= Release{0, 3}),
        is_megatron_(policy_.backend == Backend::megatron) {}

  void write() {
    const bool is_fsdp2 = pass_behaviour_of(scenario_, *roles_.train).fsdp_version == 2;
    out_.add("trainer.", "strategy",
             is_megatron_ ? "megatron" : (is_fsdp2 && !is_recent_ ? "fsdp2" : "fsdp"));
    out_.add("trainer.placement.", "colocate_all", is_colocated(scenario_));
    add_batch();
    add_worker("policy", *roles_.train);
    add_reference();
    if (roles_.train_critic != nullptr) {
      out_.add("trainer.algorithm.", "advantage_estimator", "gae");
      add_worker("critic", *roles_.train_critic);
    }
    add_passes();
    add_engines();
    add_loss();
    if (roles_.generate->stream) add_stream();
  }

 private:
  void add_batch() {
    const Workload& workload = roles_.generate->workload;
    out_.add("trainer.", "train_batch_size", workload.prompts);
    out_.add("generator.", "n_samples_per_prompt", workload.samples_per_prompt);
    out_.add("trainer.", "update_epochs_per_batch", roles_.train->workload.epochs);
    add_episodes(workload, out_);
    if (roles_.generate->stream || (workload.rounds == 1 && workload.filtered == 0)) return;
    out_.add("trainer.algorithm.", "dynamic_sampling.type", "filter");
    if (workload.filtered > 0)
      out_.warnings.emplace_back(
          "skyrl makes up for filtered groups with whole rounds of generation; plan with rounds in its "
          "place");
  }

  void add_reference() {
    const Rpc* reference = roles_.ref_log_prob;
    out_.add("trainer.algorithm.", "use_kl_loss", reference != nullptr);
    if (reference == nullptr) return;
    out_.add("trainer.placement.", "colocate_policy_ref", reference->placement->mesh == policy_.mesh);
    add_worker("ref", *reference);
    if (reference->model == roles_.train->model)
      out_.warnings.emplace_back(
          "skyrl loads a second model for the reference, whose memory the plan does not count");
  }

  void add_worker(const std::string& role, const Rpc& rpc) {
    const std::string prefix = fmt::format("trainer.{}.", role);
    const ModelShape& shape = scenario_.shape_of(rpc);
    const PoolSize pool = pool_size_of(scenario_, rpc);
    out_.add(prefix, "model.path", out_.path_of(rpc));
    out_.add("trainer.placement." + role, "_num_nodes", pool.nodes);
    out_.add("trainer.placement." + role, "_num_gpus_per_node", pool.devices_per_node);
    if (rpc.type == RpcType::train) {
      out_.add(prefix, "model.lora.rank", shape.lora_rank);
      out_.add("trainer." + role, "_mini_batch_size", rpc.workload.prompts / rpc.workload.minibatches);
    }
    if (role != "critic" && leaves_out_a_tower(shape)) {
      out_.add(prefix, "language_model_only", true);
      if (role == "policy") out_.add(kEngine, "language_model_only", true);
    }
    is_megatron_ ? add_megatron(prefix + "megatron_config.", rpc) : add_fsdp(prefix, rpc);
  }

  void add_fsdp(const std::string& prefix, const Rpc& rpc) {
    const Execution& e = *rpc.placement;
    out_.add(prefix, "sequence_parallel_size", e.cp);
    out_.add(prefix, "fsdp_config.cpu_offload", e.cpu_optimizer);
    out_.add(prefix, "fsdp_config.reshard_after_forward", e.zero == 3);
    out_.add(prefix, "fsdp_config.fsdp_size", e.shard_ranks() < e.mesh.size() ? e.shard_ranks() : -1);
    if (rpc.type == RpcType::train && e.gradient_precision == StatePrecision::bf16)
      out_.add(prefix, "fsdp_config.mixed_precision.reduce_dtype", "bf16");
  }

  void add_megatron(const std::string& prefix, const Rpc& rpc) {
    const Execution& e = *rpc.placement;
    const std::string transformer = prefix + "transformer_config_kwargs.";
    out_.add(prefix, "tensor_model_parallel_size", e.tp);
    out_.add(prefix, "pipeline_model_parallel_size", e.pp);
    out_.add(prefix, "context_parallel_size", e.cp);
    if (scenario_.shape_of(rpc).experts > 0) {
      out_.add(prefix, "expert_model_parallel_size", e.ep);
      out_.add(prefix, "expert_tensor_parallel_size", e.etp);
    }
    for (const auto& [key, value] : megatron_stage_settings(e, scenario_.shape_of(rpc).layers))
      out_.add(transformer, key, value);
    if (e.tp > 1 && !e.sequence_parallel) out_.add(transformer, "sequence_parallel", false);
    if (e.precision == Precision::fp8) out_.add(transformer, "fp8", "e4m3");
    if (rpc.type != RpcType::train) return;
    for (const auto& [key, value] : megatron_recompute_settings(e.recompute))
      out_.add(transformer, key, value);
    // Megatron refuses these beside selective recomputation, and SkyRL sets them by default.
    for (const std::string_view key : {"recompute_method", "recompute_num_layers"}) {
      if (e.recompute.whole_layers == 0 && !e.recompute.parts.empty()) out_.add(transformer, key, "null");
    }
    out_.add(prefix, "ddp_config.grad_reduce_in_fp32", e.gradient_precision == StatePrecision::fp32);
    for (const std::string_view key : {"ddp_config.overlap_grad_reduce", "ddp_config.overlap_param_gather"})
      out_.add(prefix, key, pass_behaviour_of(scenario_, rpc).overlaps_dp);
    const std::string optimizer = prefix + "optimizer_config_kwargs.";
    out_.add(optimizer, "optimizer_cpu_offload", e.cpu_optimizer);
    if (!e.cpu_optimizer) return;
    out_.add(optimizer, "optimizer_offload_fraction", "1.0");
    out_.add(optimizer, "use_precision_aware_optimizer", true);
  }

  /// Every model has these in common. Where the plan's differ, the one that needs least memory is written.
  void add_passes() {
    int trained = 0;
    int inferred = 0;
    int tokens = 0;
    int slice = 0;
    bool recomputes = false;
    const auto lower = [](int& least, int size) {
      if (size > 0 && (least == 0 || size < least)) least = size;
    };
    for (const Rpc* rpc : roles_.all()) {
      if (rpc == nullptr || rpc->type == RpcType::generate) continue;
      const Execution& e = *rpc->placement;
      const bool trains = rpc->type == RpcType::train;
      lower(trains ? trained : inferred, e.micro_tokens > 0 ? 0 : e.micro_batch);
      lower(tokens, e.micro_tokens);
      lower(slice, e.logits_chunk);
      recomputes |= trains && e.recompute != Recompute();
    }
    out_.add("trainer.", "gradient_checkpointing", recomputes);
    out_.add("trainer.", "micro_train_batch_size_per_gpu", std::max(1, trained));
    out_.add("trainer.", "micro_forward_batch_size_per_gpu", std::max(1, inferred));
    out_.add("trainer.", is_recent_ ? "remove_microbatch_padding" : "use_sample_packing", !policy_.padded);
    const bool expands = pass_behaviour_of(scenario_, *roles_.train).expandable_segments;
    if (!is_recent_) {
      if (expands) out_.environment.emplace_back(kExpandableSegments);
      return;
    }
    out_.add("trainer.", "max_tokens_per_microbatch", policy_.micro_tokens > 0 ? tokens : -1);
    out_.add("trainer.", "use_expandable_segments", expands);
    out_.add("trainer.", "fused_lm_head_logprob", slice > 0);
    if (slice > 0) out_.add("trainer.", "logprobs_chunk_size", slice);
  }

  /// vLLM's limits are for one scheduler.
  void add_engines() {
    const Rpc& rpc = *roles_.generate;
    const Execution& e = *rpc.placement;
    const ModelShape& shape = scenario_.shape_of(rpc);
    const int schedulers = e.schedulers();
    const std::string arguments = fmt::format("{}engine_init_kwargs.", kEngine);
    out_.add(kEngine, "num_engines", e.dp);
    out_.add(kEngine, "tensor_parallel_size", e.tp / schedulers);
    out_.add(kEngine, "pipeline_parallel_size", e.pp);
    out_.add(kEngine, "data_parallel_size", schedulers);
    out_.add(kEngine, "expert_parallel_size", shape.experts > 0 ? e.ep : 1);
    out_.add(kEngine, "gpu_memory_utilization", e.memory_fraction);
    out_.add(kEngine, "max_num_seqs", divide_rounding_up(e.max_sequences, schedulers));
    out_.add(kEngine, "max_num_batched_tokens", divide_rounding_up(e.max_batched_tokens, schedulers));
    out_.add(kEngine, "enforce_eager", !e.cuda_graph);
    out_.add(kEngine, "enable_prefix_caching", e.prefix_cache);
    const Workload whole = rpc.workload.flattened();
    out_.add(arguments, "max_model_len",
             std::max(e.max_model_len,
                      std::max(1, whole.prompt_length.value().max) + whole.response_length.value().max));
    if (e.largest_graph > 0)
      out_.add(arguments, "compilation_config.max_cudagraph_capture_size",
               divide_rounding_up(e.largest_graph, schedulers));
    if (e.precision == Precision::fp16) out_.add(kEngine, "model_dtype", "float16");
    if (e.precision == Precision::fp8) out_.add(arguments, "quantization", "fp8");
    if (e.kv_precision == Precision::fp8) out_.add(arguments, "kv_cache_dtype", "fp8");
    if (is_megatron_ && shape.lora_rank > 0)
      out_.add("trainer.policy.megatron_config.lora_config.", "merge_lora",
               e.merged_adapters.value_or(false));
    if (e.async_scheduling && *e.async_scheduling != schedules_ahead_by_default(scenario_, rpc))
      out_.add(arguments, "async_scheduling", *e.async_scheduling);
    if (!is_recent_ || e.draft_tokens == 0) return;
    out_.trains_mtp = shape.train_mtp && is_megatron_;
    if (out_.trains_mtp) {
      out_.add("trainer.mtp.", "enabled", true);
      return out_.add("trainer.mtp.", "num_speculative_tokens", e.draft_tokens);
    }
    out_.add(kEngine, "speculative_config.method", "mtp");
    out_.add(kEngine, "speculative_config.num_speculative_tokens", e.draft_tokens);
  }

  /// The loss decides whether the old log-probs are computed. A stream's must be anchored at the rollout, and
  /// then only a correction needs them.
  void add_loss() {
    const std::string prefix = "trainer.algorithm.";
    out_.add(prefix, "use_entropy_loss", pass_behaviour_of(scenario_, *roles_.train).computes_entropy);
    if (!is_recent_ || (roles_.old_log_prob != nullptr && !roles_.generate->stream)) return;
    out_.add(prefix, "policy_loss_type", "rollout_is");
    if (roles_.old_log_prob != nullptr)
      out_.add(prefix, "off_policy_correction.sequence_mask_metric", "geometric");
    out_.remarks.emplace_back("The loss and its off-policy correction decide whether old_log_prob runs.");
  }

  void add_stream() {
    const std::string prefix = "trainer.fully_async.";
    const Rpc& rpc = *roles_.generate;
    out_.add(prefix, "max_staleness_steps", std::llround(rpc.stream->ahead.value_or(0)));
    out_.add(prefix, "num_parallel_generation_workers", most_groups_in_flight(rpc));
    if (rpc.workload.turns.max == 1) out_.add("generator.", "batched", false);
    if (!is_recent_) return;
    out_.add(prefix, "enabled", true);
    out_.add(prefix, "clear_kv_cache_on_weight_sync", rpc.stream->at_sync == AtSync::recompute);
    if (rpc.workload.filtered == 0) return;
    out_.add(prefix, "sample_full_batch", true);
    out_.add("trainer.algorithm.", "zero_variance_filter", true);
  }

  const Scenario& scenario_;
  const Roles& roles_;
  Overrides& out_;
  const Execution& policy_;
  bool is_recent_;  ///< Whether the release is 0.3 or later.
  bool is_megatron_;
};

/// A whole export leaves these out where the plan does not need them, so a user's own would stay in force.
std::optional<std::string_view> value_that_unsets(std::string_view key, const Roles& roles) {
  if (mentions(key, {"_pipeline_stage$", "pipeline_model_parallel_layout", "_kwargs.fp8$", ".quantization$",
                     "cudagraph_capture_size", "critic.model.path", "dynamic_sampling.type", "reduce_dtype",
                     "speculative_config.num_speculative_tokens", "_kwargs.async_scheduling"}))
    return "null";
  if (mentions(key, {"_in_pipeline_split$", "^trainer.mtp.enabled$"})) return "False";
  if (key.ends_with(".kv_cache_dtype")) return "auto";
  if (key.ends_with(".model_dtype")) return "bfloat16";
  if (key.ends_with("_kwargs.sequence_parallel")) return "True";
  if (key.ends_with(".use_kl_in_reward")) return "False";
  if (key.ends_with(".advantage_estimator")) return "grpo";
  if (roles.old_log_prob != nullptr)
    return key.ends_with(".policy_loss_type") ? std::optional("regular") : std::nullopt;
  if (key.ends_with(".use_tis")) return "False";
  return mentions(key, {"tis_ratio_type", "sequence_mask_metric", "_is_threshold_"}) ? std::optional("null")
                                                                                     : std::nullopt;
}

}  // namespace

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out) {
  PlanWriter(scenario, roles, out).write();
  return fmt::format("uv run --isolated --extra {} -m {}", name_of(roles.train->placement->backend),
                     module_of(trainer_for(*roles.generate)));
}

Imported read_back(const Overrides& written, const ImportOptions& options) {
  return import_job(written.script(), options);
}

std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out) {
  Input input = read_input(launch_file, options);
  const Roles roles(scenario);
  if (const Trainer wanted = trainer_for(*roles.generate); input.trainer() != wanted)
    throw BadValue("the plan needs the module {}, which no override can choose; export it whole",
                   module_of(wanted));
  const std::vector<std::string> own = input.settings.keys();
  const bool is_flat = std::ranges::none_of(own, [](const auto& key) { return key.starts_with(kEngine); }) &&
                       (input.is_of_the_first_series() || input.settings.has(flat_engine_key("num_engines")));
  std::vector<std::string> words;
  for (std::string word : out.words) {
    const std::string key(key_of_override(word));
    if (key.starts_with(kEngine)) {
      const std::string flat = flat_engine_key(key.substr(kEngine.size()));
      if (is_flat || input.settings.has(flat)) word.replace(0, key.size(), flat);
    }
    if (key == "trainer.remove_microbatch_padding" && input.settings.has("trainer.use_sample_packing"))
      word.replace(0, key.size(), "trainer.use_sample_packing");
    words.push_back(std::move(word));
  }
  for (const std::string& key : own) {
    const std::optional<std::string_view> value = value_that_unsets(key, roles);
    if (value && std::ranges::count(words, key, key_of_override) == 0)
      words.insert(words.begin(), fmt::format("{}={}", key, *value));
  }
  return words;
}

}  // namespace sim::skyrl
