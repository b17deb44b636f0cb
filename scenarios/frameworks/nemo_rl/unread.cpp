// The settings that nothing has read: those that may bear on time or memory, and those that are misspelt.
#include <set>

#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/nemo_rl/job.h"

namespace sim::nemo_rl {
namespace {

/// Gives the sections that have no effect, because they are not enabled or belong to another backend.
std::vector<std::string> idle_sections(const Job& job) {
  std::vector<std::string> idle;
  for (const std::string& key : job.s.keys()) {
    constexpr std::string_view kSwitch = "enabled";
    if (key.ends_with(".enabled") && lower_case(job.s.raw(key).value_or("false")) == "false") {
      idle.push_back(key.substr(0, key.size() - kSwitch.size()));
    } else if (mentions(key, {"router_replay.enabled$", "draft.enabled$"})) {
      job.draft.list_as_not_modelled(key, "true");
    }
  }
  for (const std::string section : {"policy.", "value."}) {
    idle.push_back(section + (job.is_on_megatron(section) ? "optimizer." : "megatron_cfg."));
    if (job.is_on_megatron(section)) idle.push_back(section + "dtensor_cfg.");
  }
  for (const std::string_view engine : {"vllm", "sglang", "trtllm", "megatron"}) {
    if (engine != (job.backend == "dynamo" ? "vllm" : job.backend))
      idle.push_back(generation_key(engine == "megatron" ? "mcore" : engine));
  }
  if (job.is_colocated) idle.push_back(generation_key("colocated."));
  return idle;
}

/// These settings are of the loss, the data, logging, checkpoints and ports, or only choose among kernels
/// that do the same work.
bool is_harmless(std::string_view key) {
  return mentions(
             key,
             {// The policy.
              ".tokenizer", "scheduler", "checkpoint.", "pretrained_checkpoint", "max_grad_norm",
              "generation_batch_size", "micro_batch_size", "logprob_batch_size", "_mb_tokens",
              "max_total_sequence_length", "make_sequence_length_divisible_by", "sequence_length_round",
              "sequence_packing.", "rope_scaling", "_loss", "reward_model_cfg", "is_vlm", ".draft.",
              ".quant_batch", ".quant_calib", ".quant_sequence", "modelopt_layer_spec", "env_vars.",
              "refit_buffer_size_gb", "_v2",
              // The optimizers and adapters.
              ".lr$", "min_lr", "weight_decay", "adam_", "betas", ".eps$", "sgd_", "clip_grad",
              "optimizer.bf16", "params_dtype", "precision_aware", "master_weights", "param_remainders",
              "optimizer.name", ".alpha", "dropout", "_init", "use_triton", "match_all_linear",
              // Megatron and DTensor.
              "_fusion", "moe_router", "moe_per_layer", "moe_grouped_gemm", "moe_hybridep",
              "moe_flex_dispatcher", "moe_metrics", "mtp_", "pipeline_dtype", "converter_type", "train_iters",
              "empty_unused_memory", "clear_", "gloo", "reconvert", "cuda_graph_warmup", "recompute_",
              "defer_fp32_logits", "fused_linear_logprobs_chunk", "squared_relu", "sharding_strategy",
              "overlap_param_gather", "fp8_cfg.", "cp_normalize", "radio_", "freeze_", "_in_bf16",
              "automodel_kwargs.backend.", "force_hf", "moe_parallelizer", "attention_backend",
              // Generation.
              "temperature", "top_p", "top_k", "stop_", "bad_words", "port_range", "_port$", "refit_cfg.",
              "real_quant_", "http", "parser", "chat_template", "logprobs_mode", "use_tqdm", "metrics",
              "thinking", "load_format", "skip_tokenizer", "cap_max_tokens", "monotonicity", "encoder_cache",
              "use_deep_gemm", "is_mx", "mm_", "media_path", ".video.", "moe_backend", "kernel_config",
              "attention_config", "mamba_", "block_size", "custom_ops", "pass_config",
              "compilation_config.backend", "speculative_config.", "dynamo_cfg.", "sglang_server_config",
              "sglang_router_config", "model_path", "seed", "warmup", "auto_truncate", "piecewise",
              "async_engine", "weight_updates", "batch_wait_", "max_model_len", "enable_expert_parallel",
              "vllm_cfg.max_num_seqs"}) ||
         (key.starts_with("policy.generation.mcore") && !key.ends_with("buffer_size_gb"));
}

bool is_usual(std::string_view key, const std::string& value) {
  return mentions(lower_case(value),
                  {"^false$", "^0$", "^0.0$", "^$", "^[]$", "^none$", "^adam$", "^auto$"}) ||
         (key.ends_with("_size") && value == "1");
}

}  // namespace

void list_unread(const Job& job) {
  const std::vector<std::string> idle = idle_sections(job);
  const std::vector<std::string> asked = job.s.keys_asked_for();
  const std::set<std::string> strangers(job.input.strangers.begin(), job.input.strangers.end());
  for (const std::string& key : strangers) {
    const std::optional<std::string> meant = slip_for(key, asked);
    job.draft.list_as_unknown(
        key, fmt::format("the config lacks it, so NeMo RL stops{}",
                         meant ? fmt::format("; did you mean {}?", *meant) : " unless it has a + before it"));
  }
  for (const auto& [key, value] : job.s.unread()) {
    const bool is_of_a_model = mentions(key, {"^policy.", "^value."});
    if (!is_of_a_model && !mentions(key, {"^cluster.", "^grpo.", "^ppo.", "^env.nemo_gym.num_gpu_nodes$"}))
      continue;
    if (strangers.contains(key) ||
        std::ranges::any_of(idle, [&](const std::string& section) { return key.starts_with(section); }))
      continue;
    if (const std::optional<std::string> meant = slip_for(key, asked);
        meant && !std::ranges::binary_search(asked, key)) {
      job.draft.list_as_unknown(key, fmt::format("it has no effect; did you mean {}?", *meant));
    } else if ((is_of_a_model || key.starts_with("env.")) && !is_harmless(key) && !is_usual(key, value)) {
      job.draft.list_as_not_modelled(key, value);
    }
  }
}

}  // namespace sim::nemo_rl
