// See train/config/config.py at a956457 and at each tag, and ppo_base_config.yaml before it.
#include "scenarios/frameworks/skyrl/keys.h"

#include "scenarios/frameworks/common/export.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/skyrl/behaviour.h"

namespace sim::skyrl {
namespace {

/// A name with =DEFAULT bears on time or memory at any other value. Any other is read, or bears on neither. A
/// name that ends in a dot stands for all that is below it, and the first that matches counts.
struct Section {
  std::string_view prefix;
  std::string_view names;
};

/// A * stands for policy, ref or critic.
constexpr auto kSections = std::to_array<Section>({
    {"", "data. environment. harbor_trial_config. hydra. deepspeed_config.="},
    {"trainer.",
     "use_expandable_segments sequence_parallel_backend strategy gradient_checkpointing "
     "gradient_checkpointing_use_reentrant seed resume_mode resume_path log_path ckpt_path max_ckpts_to_keep "
     "ckpt_interval hf_save_interval export_path bf16=true epochs max_training_steps update_epochs_per_batch "
     "train_batch_size policy_mini_batch_size critic_mini_batch_size micro_train_batch_size_per_gpu "
     "micro_forward_batch_size_per_gpu max_tokens_per_microbatch recompute_old_logprobs_per_minibatch "
     "update_ref_every_epoch remove_microbatch_padding use_sample_packing eval_batch_size eval_before_train "
     "eval_interval max_prompt_length flash_attn=true disable_fast_tokenizer project_name run_name logger "
     "enable_ray_gpu_monitor tags dump_data_batch dump_eval_results print_example_interval "
     "num_logger_eval_samples num_logger_train_samples log_example_interval logprobs_chunk_size "
     "vocab_entropy_chunk_size vocab_entropy_chunk_memory_mb fused_lm_head_logprob "
     "fused_lm_head_logprob_backend rope_scaling. rope_theta target_modules=all-linear exclude_modules= "
     "mtp.enabled mtp.num_speculative_tokens mtp.loss_weight"},
    {"trainer.placement.",
     "colocate_all colocate_policy_ref policy_num_nodes policy_num_gpus_per_node critic_num_nodes "
     "critic_num_gpus_per_node ref_num_nodes ref_num_gpus_per_node"},
    {"trainer.fully_async.",
     "enabled max_staleness_steps num_parallel_generation_workers sample_full_batch "
     "clear_kv_cache_on_weight_sync simulate_training=false simulate_training_step_seconds "
     "simulate_weight_sync_seconds"},
    {"trainer.algorithm.",
     "advantage_estimator kl_ctrl. kl_estimator_type use_kl_in_reward use_kl_loss kl_loss_coef "
     "use_entropy_loss "
     "entropy_loss_coef temperature advantage_batch_normalize value_head_prefix policy_loss_type "
     "loss_reduction grpo_norm_by_std zero_variance_filter zero_variance_filter_tol lambd gamma eps_clip_low "
     "eps_clip_high clip_ratio_c tis_imp_ratio_cap use_tis off_policy_correction. sapo. value_clip "
     "dynamic_sampling.type dynamic_sampling.max_sample_batches dynamic_sampling.min_replace_ratio clip_cov. "
     "kl_cov. cispo. dppo. max_seq_len use_kl_estimator_k3 use_abs_kl"},
    {"trainer.*.",
     "model.path model.lora.rank model.lora.alpha model.lora.dropout model.lora.lora_sync_path "
     "model.lora.target_modules=all-linear model.lora.exclude_modules= model.lora.init_method "
     "model.lora.max_loras=1 model.lora.max_cpu_loras model.fake_int4_qat.enabled=false model.fake_int4_qat. "
     "optimizer_config.offload_after_step=true optimizer_config. sequence_parallel_size "
     "use_torch_compile=false "
     "record_memory torch_profiler_config.enable=false torch_profiler_config. "
     "model_config_kwargs.rope_parameters. "
     "model_config_kwargs.= language_model_only inference_only_init=false"},
    {"trainer.*.fsdp_config.",
     "cpu_offload reshard_after_forward fsdp_size mixed_precision.param_dtype=bf16 "
     "mixed_precision.reduce_dtype mixed_precision.buffer_dtype wrap_policy."},
    {"trainer.*.megatron_config.",
     "tensor_model_parallel_size pipeline_model_parallel_size context_parallel_size "
     "expert_model_parallel_size "
     "expert_tensor_parallel_size moe_token_dispatcher_type=alltoall moe_router_load_balancing_type "
     "moe_aux_loss_coeff moe_grouped_gemm=true moe_router_score_function moe_router_enable_expert_bias "
     "moe_enable_routing_replay=false moe_per_layer_logging moe_router_dtype ddp_config.grad_reduce_in_fp32 "
     "ddp_config.overlap_grad_reduce ddp_config.overlap_param_gather ddp_config.average_in_collective "
     "hf_export_config. lora_config.lora_type lora_config.merge_lora torch_profiler_config. "
     "optimizer_config_kwargs.overlap_cpu_optimizer_d2h_h2d "
     "optimizer_config_kwargs.use_precision_aware_optimizer "
     "optimizer_config_kwargs.optimizer_offload_fraction optimizer_config_kwargs.= "
     "transformer_config_kwargs.rope_parameters. transformer_config_kwargs.= empty_cuda_cache "
     "model_config_kwargs.= dist_ckpt_optim_fully_reshardable freeze_moe_router mtp_num_layers= "
     "mtp_loss_weight "
     "mtp_loss_chunk_size mtp_loss_topk async_dist_ckpt_save async_dist_ckpt_strategy "
     "async_save_prestage_to_cpu"},
    {"generator.",
     "n_samples_per_prompt batched max_turns max_input_length chat_template. chat_template_kwargs. "
     "sampling_params.max_generate_length sampling_params.repetition_penalty sampling_params.temperature "
     "sampling_params.top_p sampling_params.min_p sampling_params.top_k sampling_params.logprobs "
     "sampling_params.stop sampling_params.additional_kwargs.= use_conversation_multi_turn "
     "append_eos_token_after_stop_str_in_multi_turn eval_sampling_params. eval_n_samples_per_prompt "
     "zero_reward_on_non_stop use_cache_salt apply_overlong_filtering step_wise_trajectories "
     "vision_language_generator merge_stepwise_output model_name rope_scaling. rope_theta"},
    {kEngine,
     "model_dtype run_engines_locally num_engines backend weight_sync_backend=nccl "
     "weight_transfer_threshold_cuda_ipc_GB delta_weight_sync. tensor_parallel_size pipeline_parallel_size "
     "expert_parallel_size data_parallel_size vllm_v1_disable_multiproc enable_prefix_caching "
     "enable_chunked_prefill=true enable_return_routed_experts max_num_batched_tokens enforce_eager "
     "fully_sharded_loras enable_ray_prometheus_stats gpu_memory_utilization "
     "offload_kv_for_weight_sync=false "
     "use_expandable_segments max_num_seqs served_model_name distributed_executor_backend "
     "language_model_only "
     "engine_init_kwargs.chat_template engine_init_kwargs.enable_log_requests "
     "engine_init_kwargs.language_model_only engine_init_kwargs.hf_overrides.rope_parameters. "
     "engine_init_kwargs.kv_transfer_config. engine_init_kwargs.= speculative_config.method=mtp "
     "speculative_config.= external_proxy_url external_server_urls enable_pd=false num_prefill "
     "router_init_kwargs.= async_engine remote_urls enable_http_endpoint http_endpoint_host "
     "http_endpoint_port "
     "override_existing_update_group"},
});

/// The other settings of the engines kept their names when they moved.
constexpr auto kRenamed = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"num_engines", "num_inference_engines"},
    {"tensor_parallel_size", "inference_engine_tensor_parallel_size"},
    {"pipeline_parallel_size", "inference_engine_pipeline_parallel_size"},
    {"expert_parallel_size", "inference_engine_expert_parallel_size"},
    {"data_parallel_size", "inference_engine_data_parallel_size"},
    {"remote_urls", "remote_inference_engine_urls"},
});

struct KnownKey {
  std::string key;
  std::optional<std::string_view> usual;  ///< It is present if another value bears on time or memory.
  bool is_flat = false;

  bool matches(std::string_view given) const {
    return key.ends_with('.') ? fmt::format("{}.", given).starts_with(key) : given == key;
  }
};

std::vector<KnownKey> known_keys() {
  std::vector<KnownKey> all;
  for (const auto& [prefix, names] : kSections) {
    for (const std::string_view written : split(names, ' ')) {
      const std::size_t equals = written.find('=');
      const std::string_view name = written.substr(0, equals);
      std::optional<std::string_view> usual;
      if (equals != std::string_view::npos) usual = written.substr(equals + 1);
      const std::size_t star = prefix.find('*');
      for (const std::string_view role : {"policy", "ref", "critic"}) {
        if (star != std::string_view::npos)
          all.push_back({fmt::format("trainer.{}{}{}", role, prefix.substr(star + 1), name), usual});
      }
      if (star == std::string_view::npos) all.push_back({fmt::format("{}{}", prefix, name), usual});
      if (prefix == kEngine) all.push_back({flat_engine_key(name), usual, true});
    }
  }
  return all;
}

const KnownKey* find_key(std::span<const KnownKey> known, std::string_view key) {
  const auto found = std::ranges::find_if(known, [&](const KnownKey& one) { return one.matches(key); });
  return found == known.end() ? nullptr : &*found;
}

/// 0.3 dropped these, or takes them only with a warning. Its own examples still have async_engine.
bool is_older_than_0_3(std::span<const KnownKey> known, const std::string& key) {
  const KnownKey* found = find_key(known, key);
  return (found != nullptr && found->is_flat) ||
         mentions(key, {"^trainer.use_sample_packing$", "^trainer.rope_", "^generator.rope_", ".remote_urls$",
                        "http_endpoint", "override_existing_update_group", "megatron_config.torch_profiler"});
}

bool is_from_0_3(std::string_view key) {
  return mentions(key, {"remove_microbatch_padding", "max_tokens_per_microbatch", "use_expandable_segments",
                        "^trainer.mtp.", "fully_async.enabled", "fully_async.sample_", "fully_async.clear_",
                        "fused_lm_head", "logprobs_chunk_size", "max_training_steps", "speculative_config",
                        "merge_lora", "fake_int4_qat", "delta_weight_sync", ".dppo.", "^data.dataloader."});
}

}  // namespace

bool is_given_as_null(const Settings& settings, const std::string& key) {
  return !settings.has(key) && std::ranges::count(settings.keys(), key) > 0;
}

std::string flat_engine_key(std::string_view name) {
  const auto* renamed = std::ranges::find_if(kRenamed, [&](const auto& one) { return one.first == name; });
  return fmt::format("generator.{}", renamed != kRenamed.end() ? renamed->second : name);
}

std::string engine_key(Settings& settings, std::string_view name) {
  const std::string flat = flat_engine_key(name);
  const std::string key = fmt::format("{}{}", kEngine, name);
  return settings.has(flat) ? settings.first_of({flat, key}) : key;
}

Release settle_release(Input& input, Draft& draft) {
  const std::vector<std::string> keys = input.settings.keys();
  const std::vector<KnownKey> known = known_keys();
  const auto old = std::ranges::find_if(keys, [&](const auto& key) { return is_older_than_0_3(known, key); });
  const bool is_old = old != keys.end() || input.settings.raw("trainer.strategy") == "fsdp2";
  std::optional<Release> release = draft.chosen_release();
  if (!release) release = release_of_export(input.settings.source(), "SkyRL");
  if (!release && input.is_of_the_first_series()) {
    release = kReleases.front().release;
    draft.assume("software.skyrl", "0.1, which followed skyrl-train; give software.vllm for an older engine");
  } else if (!release && is_old && std::ranges::none_of(keys, is_from_0_3)) {
    release = Release{0, 2};
    draft.assume("software.skyrl", fmt::format("0.2, the last release to spell it {}",
                                               old != keys.end() ? *old : "trainer.strategy=fsdp2"));
  }
  if (release) draft.section("software").set("skyrl", Node::text(release_text(*release)));
  return release.value_or(kReleases.back().release);
}

void list_unread(const Input& input, std::span<const std::string> idle, Draft& draft) {
  const std::vector<KnownKey> known = known_keys();
  std::vector<std::string> spellings;
  for (const KnownKey& one : known) {
    if (!one.is_flat && !one.key.ends_with('.')) spellings.push_back(one.key);
  }
  for (const auto& [key, value] : input.settings.unread()) {
    const std::string_view given = key;
    if (given == kAllocatorVariable) continue;
    if (const KnownKey* found = find_key(known, key)) {
      const bool is_idle =
          std::ranges::any_of(idle, [&](const auto& part) { return given.starts_with(part); });
      if (found->usual && !is_idle && lower_case(value) != *found->usual)
        draft.list_as_not_modelled(key, value);
      continue;
    }
    // An entry module of a user's may add keys, as those of the examples do for a loss or a generator.
    const std::optional<std::string> meant = closest(key, spellings);
    const bool may_be_added = !input.has_a_plain_entry() || std::ranges::count(input.added_keys, key) > 0;
    if (may_be_added && mentions(key, {"^trainer.algorithm.overlong", "_path$", "_dir$"})) continue;
    if (may_be_added && !meant) {
      draft.list_as_not_modelled(key, value);
    } else {
      draft.list_as_unknown(
          key, fmt::format("SkyRL refuses it{}{}", may_be_added ? ", unless the entry module adds it" : "",
                           meant ? fmt::format("; did you mean {}?", *meant) : ""));
    }
  }
}

}  // namespace sim::skyrl
