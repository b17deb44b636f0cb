#include "scenarios/frameworks/verl/unmodelled.h"

namespace sim::verl {
namespace {

/// The loss, the data, logging, checkpoints, validation and profiling.
bool is_harmless(std::string_view key) {
  if (mentions(key, {"override_optimizer_config", "balance_batch", "critic_warmup", "use_legacy_worker_impl",
                     "gen_batch_size", "filter_groups.enable"}))
    return false;
  return mentions(key, {"^data.",
                        "^trainer.",
                        "^algorithm.",
                        "^hydra.",
                        "^ray_",
                        "^transfer_queue.",
                        "^distillation.teacher_key",
                        ".key$",
                        "skip_tokenizer",
                        "^skip.",
                        "rollout.skip.",
                        "actor.use_remove_padding",
                        "^rollout.total_",
                        "^rollout.test_freq",
                        "^rollout.n$",
                        "dynamic_schedule_",
                        "_target_",
                        "profil",
                        "nsys",
                        ".optim.",
                        "checkpoint.",
                        "checkpointing_p",
                        "dist_c",
                        "ckpt",
                        "val_kwargs",
                        "clip",
                        "kl_",
                        "loss",
                        "tau_",
                        "seed",
                        "shuffle",
                        "timeout",
                        "temperature",
                        "top_k",
                        "top_p",
                        "do_sample",
                        "remote_code",
                        "tokenizer",
                        "_shm",
                        "load_format",
                        "load_weight",
                        "layer_name_map",
                        "external_lib",
                        "log_stats",
                        "prometheus",
                        "trace.",
                        "lora_alpha",
                        "lora.",
                        "mbridge",
                        "rollout_n$",
                        "reward_kwargs",
                        "reward_manager",
                        "reward_function",
                        "num_workers",
                        "sandbox",
                        "hybrid_engine",
                        "multi_turn.",
                        "agent.",
                        "disaggregation.",
                        "qat.",
                        "skip_dump",
                        "logprobs_mode",
                        "calculate_log_probs",
                        "chat_template",
                        "forward_only",
                        "moe_router_bias",
                        "load_balancing",
                        "pad_to_length_bucket",
                        "_chunk_size",
                        "rollout.mode$",
                        "mm_processor",
                        "wrap_policy",
                        "n_gpus_per_node",
                        "strategy$",
                        "fused_kernel_options",
                        "tiled_mlp.",
                        "turbo_config",
                        "^actor_rollout_ref.rollout.mtp",
                        "normalization"});
}

bool is_at_default(std::string_view key, const std::string& value) {
  if (mentions(key, {"model.mtp."}) && !mentions(key, {".enable"})) return true;
  const std::map<std::string_view, std::string_view> defaults{{"use_torch_compile", "true"},
                                                              {"enable_chunked_prefill", "true"},
                                                              {"balance_batch", "true"},
                                                              {"model_dtype", "fp32"},
                                                              {"dtype", "bfloat16"},
                                                              {"target_modules", "all-linear"},
                                                              {"scheduling_policy", "fcfs"},
                                                              {"backend", "naive"},
                                                              {"mode", "disabled"},
                                                              {"attention_backend", "flash"},
                                                              {"use_remove_padding", "true"},
                                                              {"reshard_after_forward", "true"},
                                                              {"fsdp_size", "-1"},
                                                              {"pad_bshd_to_minibatch_max", "true"},
                                                              {"enable_gradient_checkpointing", "true"},
                                                              {"moe_token_dispatcher_type", "alltoall"},
                                                              {"param_dtype", "bf16"},
                                                              {"buffer_dtype", "fp32"},
                                                              {"use_legacy_worker_impl", "auto"},
                                                              {"enable_full_shard", "true"},
                                                              {"update_weights_bucket_megabytes", "512"},
                                                              {"attn_implementation", "flash_attention_2"}};
  const std::string word = lower_case(value);
  const auto usual = defaults.find(key.substr(key.rfind('.') + 1));
  return usual != defaults.end() ? word == usual->second
                                 : mentions(word, {"^false$", "^0$", "^0.0$", "^$", "^[]$"});
}

}  // namespace

void refuse_unsupported(Input& input) {
  Settings& s = input.settings;
  const auto refuse_if = [&](bool holds, const std::string& key, std::string_view mode) {
    if (holds) throw s.error_at(key, fmt::format("{} is not supported", mode));
  };
  refuse_if(mentions(input.entry, {"fsdp_sft", "main_generation", "main_eval"}), "",
            fmt::format("importing {}", in_quotes(trim(input.entry))));
  const std::string disaggregation = "actor_rollout_ref.rollout.disaggregation.enabled";
  refuse_if(s.flag(disaggregation, false), disaggregation, "disaggregated prefill");
  refuse_if(s.text("trainer.device", "cuda") == "npu", "trainer.device", "training on NPUs");
  for (const std::string key : {"model_engine", "engine", "engine.strategy",
                                "actor_rollout_ref.actor.strategy", "actor@actor_rollout_ref.actor"}) {
    const std::string engine = s.text(key, "dp");
    if (engine == "veomni" && !input.is_supervised()) continue;
    refuse_if(
        !mentions(engine, {"^dp$", "^fsdp$", "^fsdp2$", "^megatron$", "^dp_actor$", "^megatron_actor$"}), key,
        fmt::format("the training engine {}", in_quotes(engine)));
  }
}

void list_unmodelled(const Settings& settings, std::span<const std::string_view> idle_parts, Draft& draft) {
  for (const auto& [key, value] : settings.unread()) {
    const auto is_mentioned = [&key = key](std::string_view part) { return mentions(key, {part}); };
    if (!is_harmless(key) && !is_at_default(key, value) &&
        std::none_of(idle_parts.begin(), idle_parts.end(), is_mentioned))
      draft.list_as_not_modelled(key, value);
  }
}

}  // namespace sim::verl
