// The keys of prime-rl's configs at 559b447 that an import does not read. Each stands for those below it too.
#include <algorithm>

#include "scenarios/frameworks/prime_rl/job.h"

namespace sim::prime_rl {
namespace {

/// The names of one table's keys, parted by spaces.
struct KeyTable {
  std::string_view prefix;
  std::string_view names;
};

constexpr std::string_view kHousekeeping =
    "ckpt env_vars heartbeat log max_steps monitors output_dir resume rollout_transport tokenizer";

constexpr auto kHarmlessKeys = std::to_array<KeyTable>({
    {"", kHousekeeping},
    {"", "clean dry_run run slurm"},
    {"model.", "vlm"},
    {"deployment.", "orchestrator_on_inference"},
    {"weight_broadcast.", "host port session_id timeout"},
    {"trainer.", kHousekeeping},
    {"trainer.",
     "dist_timeout_seconds enable_router_replay gc loss matmul_precision metrics_server scheduler "
     "weight_broadcast"},
    {"trainer.optim.", "betas1 betas2 lr max_norm momentum mu nesterov weight_decay"},
    {"trainer.model.",
     "ac_offloading compile conversion_dir deepep_num_sms freeze_moe_router full_offload "
     "moe_router_dtype quantization trust_remote_code vlm"},
    {"trainer.model.lora.", "alpha dropout"},
    {"trainer.model.debug.", "force_balanced_routing random_init"},
    {"orchestrator.", kHousekeeping},
    {"orchestrator.",
     "algo collect_inference_metrics env_server_base_port eval inference_metrics_roles model "
     "num_train_workers pad_to_multiple_of renderer weight_broadcast"},
    {"orchestrator.train.", "source"},
    {"orchestrator.train.sampling.", "extra_body temperature"},
    {"inference.",
     "backend_port deployment dry_run enable_fp32_lm_head enable_fp32_router_logits env_vars log "
     "output_dir router server slurm use_deep_gemm use_pd_kv_transfer weight_broadcast"},
    {"inference.vllm.",
     "api_server_count chat_template data_parallel_rpc_port data_parallel_size_local "
     "enable_auto_tool_choice enable_lora enable_return_routed_experts logprobs_mode "
     "lora_target_modules max_cpu_loras max_lora_rank max_loras reasoning_parser rope_scaling "
     "safetensors_load_strategy seed tool_call_parser trust_remote_code"},
});

constexpr auto kUnmodelledKeys = std::to_array<KeyTable>({
    {"weight_broadcast.", "quantize_in_weight_transfer"},
    {"trainer.", "enable_token_export memory_profiler_path trace_path"},
    {"trainer.model.", "deepep_token_chunk_size index_cache moe_fused_kernel"},
    {"trainer.model.lora.", "modules_to_save"},
    {"orchestrator.", "tasks_per_minute"},
    {"inference.", "kv_cache_offload vllm"},  // Any key may be passed on to vLLM.
});

bool is_listed(std::span<const KeyTable> tables, std::string_view key) {
  return std::ranges::any_of(tables, [&](const KeyTable& table) {
    if (!key.starts_with(table.prefix)) return false;
    const std::string_view rest = key.substr(table.prefix.size());
    return std::ranges::count(split(table.names, ' '), rest.substr(0, rest.find('.'))) > 0;
  });
}

/// Says whether the key is of a table that is merely present.
bool is_bare_table(std::string_view key, std::string_view value) {
  const auto is_its_table = [&](const KeyTable& table) { return table.prefix == fmt::format("{}.", key); };
  return value == "true" && (std::ranges::any_of(kHarmlessKeys, is_its_table) ||
                             mentions(key, {"^orchestrator.concurrency$", "^trainer.data$"}));
}

/// A few keys matter only with some values.
std::optional<bool> value_matters(std::string_view key, std::string_view value) {
  if (key.ends_with("algo.type") && !key.starts_with("orchestrator.eval."))
    return value == "opd" || value == "opsd" ||
           value == "sft";  // Another model, or the engines, score or sample.
  if (key == "trainer.model.moe_use_grouped_mm") return lower_case(value) == "false";
  if (key != "trainer.model.lora.target_modules") return std::nullopt;
  return std::ranges::any_of(split("q_proj k_proj v_proj o_proj gate_proj up_proj down_proj", ' '),
                             [&](std::string_view module) { return !mentions(value, {module}); });
}

}  // namespace

void list_unread_keys(const ImportedParts& job) {
  for (const auto& [key, value] : job.settings.unread()) {
    const std::optional<bool> matters = value_matters(key, value);
    if (!matters.value_or(!is_listed(kHarmlessKeys, key) && !is_bare_table(key, value))) continue;
    // The tables lack the keys that only older releases have.
    if (!matters && !is_listed(kUnmodelledKeys, key) && job.release >= kNewestKeys) {
      job.draft.list_as_unknown(key, "prime-rl stops at a key that it lacks");
    } else if (matters || (lower_case(value) != "false" && value != "[]" &&
                           !mentions(key, {"wandb", "monitor", "client.", "seed$", "server_count$"}))) {
      job.draft.list_as_not_modelled(key, value);
    }
  }
}

}  // namespace sim::prime_rl
