// The releases are those of the tags from v0.4.0 to v0.11.0.
#include "scenarios/frameworks/openrlhf/flags.h"

#include "scenarios/frameworks/common/export.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/openrlhf/behaviour.h"

namespace sim::openrlhf {
namespace {

constexpr Release kLastUndotted{0, 10, 1};
constexpr Release kNoEnd{1000};

struct Flag {
  std::string_view name;  ///< The newest spelling.
  std::string_view undotted;
  Release first{};
  Release last = kNoEnd;
  /// It is present if the flag is not read, and any other value bears on time or memory.
  std::optional<std::string_view> usual{};
};

/// These bear on time or memory, or tell a release by having gone.
constexpr auto kFlags = std::to_array<Flag>({
    {"actor.num_nodes", "actor_num_nodes"},
    {"actor.num_gpus_per_node", "actor_num_gpus_per_node"},
    {"ref.num_nodes", "ref_num_nodes"},
    {"ref.num_gpus_per_node", "ref_num_gpus_per_node"},
    {"critic.num_nodes", "critic_num_nodes"},
    {"critic.num_gpus_per_node", "critic_num_gpus_per_node"},
    {"reward.num_nodes", "reward_num_nodes"},
    {"reward.num_gpus_per_node", "reward_num_gpus_per_node"},
    {"train.colocate_actor_ref", "colocate_actor_ref"},
    {"train.colocate_critic_reward", "colocate_critic_reward"},
    {"train.colocate_all", "colocate_all_models", {0, 5, 8}},
    {"actor.model_name_or_path", "pretrain"},
    {"critic.model_name_or_path", "critic_pretrain"},
    {"reward.model_name_or_path", "reward_pretrain"},
    {"reward.remote_url", "remote_rm_url"},
    {"ref.offload", "ref_reward_offload"},
    {"reward.offload", "ref_reward_offload"},
    {"vllm.num_engines", "vllm_num_engines"},
    {"vllm.tensor_parallel_size", "vllm_tensor_parallel_size"},
    {"vllm.enable_prefix_caching", "enable_prefix_caching"},
    {"vllm.enforce_eager", "enforce_eager", {0, 4, 4}},
    {"vllm.enable_sleep", "vllm_enable_sleep", {0, 5, 8}},
    {"vllm.gpu_memory_utilization", "vllm_gpu_memory_utilization", {0, 5, 8}},
    {"vllm.sync_backend", "vllm_sync_backend", {}, kNoEnd, "nccl"},
    {"rollout.batch_size", "rollout_batch_size"},
    {"rollout.n_samples_per_prompt", "n_samples_per_prompt"},
    {"rollout.micro_batch_size", "micro_rollout_batch_size"},
    {"rollout.max_tokens_per_gpu", "rollout_max_tokens_per_gpu", {0, 8, 6}},
    {"rollout.max_new_tokens", "max_new_tokens", {0, 9, 8}},
    {"rollout.vllm_generate_batch_size", "vllm_generate_batch_size", {0, 8, 1}},
    {"data.max_len", "max_len"},
    {"data.max_images_per_prompt", "max_images_per_prompt", {0, 10}},
    {"prompt_max_len", "prompt_max_len", {}, {0, 9, 7}},
    {"generate_max_len", "generate_max_len", {}, {0, 9, 7}},
    {"train.batch_size", "train_batch_size"},
    {"train.micro_batch_size", "micro_train_batch_size"},
    {"train.max_epochs", "max_epochs"},
    {"train.dynamic_batch_enable", "use_dynamic_batch", {0, 8, 6}},
    {"train.max_tokens_per_gpu", "train_max_tokens_per_gpu", {0, 8, 6}},
    {"train.async_enable", "async_train", {0, 8}},
    {"train.async_queue_size", "async_queue_size", {0, 9, 1}},
    {"train.partial_rollout_enable", "partial_rollout", {0, 9, 7}},
    {"train.agent_func_path", "agent_func_path", {0, 8}},
    {"train.enable_ema", "enable_ema", {}, kNoEnd, ""},
    {"train.full_determinism_enable", "full_determinism", {0, 6, 2}, kNoEnd, ""},
    {"algo.advantage.estimator", "advantage_estimator", {0, 5, 1}},
    {"algo.kl.init_coef", "init_kl_coef"},
    {"algo.dynamic_filtering_enable", "dynamic_filtering", {0, 8, 1}},
    {"actor.gradient_checkpointing_enable", "gradient_checkpointing"},
    {"actor.entropy_coef", "entropy_loss_coef", {0, 7, 2}},
    {"actor.freeze_visual_encoder", "freeze_visual_encoder", {0, 10}},
    {"actor.optim", "", kDottedFlags, kNoEnd, "adam"},
    {"critic.optim", "", kDottedFlags, kNoEnd, "adam"},
    {"ds.zero_stage", "zero_stage"},
    {"ds.adam_offload", "adam_offload"},
    {"ds.grad_accum_dtype", "grad_accum_dtype"},
    {"ds.overlap_comm", "overlap_comm", {0, 5, 5}},
    {"ds.enable_sleep", "deepspeed_enable_sleep", {0, 6}},
    {"ds.packing_samples", "packing_samples", {0, 4, 4}},
    {"ds.ring_attn_size", "ring_attn_size", {0, 6}},
    {"ds.tensor_parallel_size", "ds_tensor_parallel_size", {0, 7, 4}},
    {"ds.attn_implementation", "attn_implementation", {0, 8, 10}},
    {"ds.param_dtype", "param_dtype", {0, 9, 2}},
    {"ds.lora.rank", "lora_rank"},
    {"ds.lora.target_modules", "target_modules", {}, kNoEnd, "all-linear"},
    {"ds.zpg", "zpg", {}, kNoEnd, "1"},
    {"ds.load_in_4bit", "load_in_4bit", {}, kNoEnd, ""},
    {"ds.use_liger_kernel", "use_liger_kernel", {0, 6, 2}, kNoEnd, ""},
    {"ds.deepcompile", "deepcompile", {0, 7, 1}, kNoEnd, ""},
    {"ds.experts_implementation", "", kDottedFlags, kNoEnd, ""},
    {"flash_attn", "flash_attn", {}, {0, 8, 9}},
    {"bf16", "bf16", {}, {0, 9, 1}},
    {"use_icepop", "use_icepop", {0, 9, 1}, {0, 9, 2}},
    {"torch_compile", "torch_compile", {0, 6, 2}, {0, 7}, ""},
    {"pretrain_data", "pretrain_data", {}, {0, 7}, ""},
    {"pretrain_data_probs", "pretrain_data_probs", {}, {0, 7}},
    {"pretrain_split", "pretrain_split", {}, {0, 7}},
    {"universal_ckpt", "universal_ckpt", {0, 6, 3}, {0, 6, 3}},
    {"use_kl_estimator_k3", "use_kl_estimator_k3", {0, 4, 6}, {0, 6}},
    {"disable_trace_cache", "disable_trace_cache", {}, {0, 5, 4}},
});

// The rest are of the loss, the data, logging and checkpoints. One that ends in a dot stands for all below
// it.
constexpr std::string_view kOtherDotted =
    "ckpt. eval. logger. actor.adam. critic.adam. actor.muon. critic.muon. local_rank use_ms "
    "vllm.sync_with_ray algo.advantage.is_correction_enable algo.advantage.is_correction_threshold "
    "algo.advantage.is_correction_type algo.advantage.lambd algo.advantage.gamma algo.advantage.no_std_norm "
    "algo.kl.target algo.kl.horizon algo.kl.estimator algo.kl.use_loss algo.dynamic_filtering_range "
    "ds.use_universal_ckpt ds.lora.alpha ds.lora.dropout ds.ring_attn_head_stride ds.value_head_prefix "
    "train.ema_beta train.num_episodes train.seed rollout.top_p rollout.temperature "
    "actor.gradient_checkpointing_reentrant actor.eps_clip actor.eps_clip_low_high actor.dual_clip "
    "actor.policy_loss_type actor.aux_loss_coef actor.lr_scheduler actor.lr_warmup_ratio actor.min_lr_ratio "
    "actor.max_norm critic.lr_scheduler critic.lr_warmup_ratio critic.min_lr_ratio critic.max_norm "
    "critic.value_clip critic.freezing_steps critic.save_value_network reward.normalize_enable "
    "reward.clip_range reward.overlong_buffer_len reward.overlong_penalty_factor "
    "reward.stop_properly_penalty_coef data.disable_fast_tokenizer data.dataloader_num_workers "
    "data.max_samples "
    "data.prompt_dataset data.prompt_probs data.prompt_split data.input_key data.label_key "
    "data.input_template "
    "data.apply_chat_template data.image_key";
constexpr std::string_view kOtherUndotted =
    "local_rank use_ms vllm_sync_with_ray enable_vllm_is_correction vllm_is_truncated_threshold "
    "vllm_is_correction_type eval_steps save_steps logging_steps ckpt_path save_hf_ckpt disable_ds_ckpt "
    "max_ckpt_num max_ckpt_mem load_checkpoint best_metric_key use_ds_universal_ckpt ema_beta "
    "actor_init_on_gpu "
    "gradient_checkpointing_use_reentrant disable_fast_tokenizer dataloader_num_workers lora_alpha "
    "lora_dropout "
    "save_path num_episodes max_samples max_norm l2 ptx_coef eps_clip eps_clip_low_high dual_clip value_clip "
    "lambd gamma normalize_reward top_p temperature seed freezing_actor_steps save_value_network "
    "actor_learning_rate critic_learning_rate lr_warmup_ratio lr_scheduler kl_target kl_horizon "
    "policy_loss_type kl_estimator aux_loss_coef adam_betas reward_clip_range use_kl_loss "
    "no_advantage_std_norm overlong_buffer_len overlong_penalty_factor stop_properly_penalty_coef "
    "ring_head_stride value_head_prefix prompt_data prompt_data_probs prompt_split eval_dataset eval_split "
    "eval_temperature eval_n_samples_per_prompt input_key label_key input_template apply_chat_template "
    "use_wandb wandb_org wandb_group wandb_project wandb_run_name dynamic_filtering_reward_range image_key "
    "use_tensorboard perf";

const Flag& flag_named(std::string_view name) { return *std::ranges::find(kFlags, name, &Flag::name); }

std::string_view spelling_of(const Flag& flag, const Release& release) {
  return release < kDottedFlags ? flag.undotted : flag.name;
}

bool is_in(const Flag& flag, const Release& release) { return flag.first <= release && release <= flag.last; }

/// Gives the flag that is spelt so in any release, or null.
const Flag* flag_spelt(std::string_view key) {
  const auto* found = std::ranges::find_if(
      kFlags, [&](const Flag& flag) { return key == flag.name || key == flag.undotted; });
  return found == kFlags.end() ? nullptr : found;
}

/// Says which spelling the release wants, or else why it has no such flag.
std::string why_unknown(const std::string& key, const Release& release, std::span<const std::string> known) {
  const std::string refuses = fmt::format("OpenRLHF {} refuses it", release_text(release));
  const Flag* flag = flag_spelt(key);
  if (flag != nullptr && is_in(*flag, release))
    return fmt::format("{}, and spells it --{}", refuses, spelling_of(*flag, release));
  if (flag != nullptr)
    return release < flag->first ? fmt::format("{}; it came in {}", refuses, release_text(flag->first))
                                 : fmt::format("{}; it went after {}", refuses, release_text(flag->last));
  const std::optional<std::string> meant = closest(key, known);
  return meant ? fmt::format("{}; did you mean --{}?", refuses, *meant) : refuses;
}

}  // namespace

std::string spelt(std::string_view flag, const Release& release) {
  return std::string(spelling_of(flag_named(flag), release));
}

bool has_flag(std::string_view flag, const Release& release) { return is_in(flag_named(flag), release); }

Release settle_release(const Settings& settings, Draft& draft) {
  const std::vector<std::string> keys = settings.keys();
  const auto dotted = std::ranges::count_if(keys, [](const auto& key) { return mentions(key, {"."}); });
  std::optional<Release> release = draft.chosen_release();
  if (!release) release = release_of_export(settings.source(), "OpenRLHF");
  if (!release && 2 * dotted < std::ssize(keys)) {
    release = kLastUndotted;
    std::string sign = "flags without dots";
    for (const std::string& key : keys) {
      const Flag* flag = flag_spelt(key);
      if (flag == nullptr || flag->last >= *release) continue;
      release = flag->last;
      sign = "--" + key;
    }
    draft.assume("software.openrlhf",
                 fmt::format("{}, the last release with {}", release_text(*release), sign));
  }
  if (release) draft.section("software").set("openrlhf", Node::text(release_text(*release)));
  return release.value_or(kReleases.back().release);
}

void list_unread(const Settings& settings, const Release& release, Draft& draft) {
  std::vector<std::string> known;
  for (const std::string_view name : split(release < kDottedFlags ? kOtherUndotted : kOtherDotted, ' '))
    known.emplace_back(name);
  for (const Flag& flag : kFlags) {
    if (is_in(flag, release)) known.emplace_back(spelling_of(flag, release));
  }
  for (const auto& [key, value] : settings.unread()) {
    const std::string_view given = key;
    const bool is_known = std::ranges::any_of(known, [&](const auto& name) {
      return name.ends_with('.') ? given.starts_with(name) : given == name;
    });
    if (!is_known && given != kAllocatorVariable) {
      draft.list_as_unknown("--" + key, why_unknown(key, release, known));
    } else if (const Flag* flag = flag_spelt(key); flag != nullptr && flag->usual && value != *flag->usual) {
      draft.list_as_not_modelled("--" + key, value);
    }
  }
}

}  // namespace sim::openrlhf
