#include "scenarios/frameworks/areal/caveats.h"

#include "scenarios/frameworks/common/flags.h"

namespace sim::areal {
namespace {

/// Says whether the key is of the loss, the data, logging or access. A caveat must never repeat a secret.
bool is_harmless(std::string_view key) {
  return mentions(key,
                  {"_name$", "path$", "fileroot", "seed", "tokenizer", "model$", "._version$", "api_key"}) ||
         mentions(key, {"optimizer.", "reward", "_norm.", "clip", "dropout", "kl_", "discount", "gae_",
                        "sapo", "overlong_", "_imp_weight_", "importance_sampling", "m2_threshold",
                        "moe_router_bias_update_rate"}) ||
         mentions(key, {"temperature", "top_", "sampling.", "greedy", "max_new_tokens", "context_length",
                        "agent."}) ||
         mentions(key,
                  {"log_", "dump_to_file", "_tracing", "check_trajectory_format", "timeout", "retries"}) ||
         mentions(key, {"scheduling_", "is_critic", "packing_algorithm", "lora", "peft"});
}

/// Says whether the value turns its setting off, or is the default of api/cli_args.py.
bool is_usual(std::string_view key, const std::string& value) {
  const std::string lower = lower_case(value);
  return mentions(lower, {"^false$", "^0$", "^$", "^bfloat16$", "^float32$", "^xccl$", "^[]$"}) ||
         mentions(fmt::format("{}={}", key, lower),
                  {".attention_backend=fa3$", ".schedule_policy=lpm$", ".wrap_with_ddp=true$",
                   ".granularity=1$", ".n_mbs_divisor=1$", ".moe_token_dispatcher_type=alltoall$",
                   ".moe_router_dtype=fp32$", ".target_modules=[all-linear]$", ".attn_type=varlen$"});
}

}  // namespace

/// See _validate_cfg in trainer/rl_trainer.py, and the examples with LoRA.
void expect_refusals(Settings& s, const Engines& engines, int lora_rank, int longest, Draft& draft) {
  const auto needs = [&](bool is_needed, const std::string& key, std::string_view what) {
    if (!s.flag(key, false) && is_needed) draft.expect_refusal(fmt::format("{} needs {}=True", what, key));
  };
  const bool is_sglang = engines.at("rollout").backend == Backend::sglang;
  const std::string engine = is_sglang ? "sglang." : "vllm.";
  bool offloads = engines.are_colocated() && sync_mode(s) != "awex";
  for (const auto& [role, execution] : engines) {
    offloads |= s.flag(role + ".offload", false);
    // The default is 1, so only a null that is written turns it off.
    const std::string layers = role + ".megatron.recompute_num_layers";
    const bool is_selective = execution.backend == Backend::megatron &&
                              s.flag(role + ".gradient_checkpointing", false) &&
                              s.text(role + ".megatron.recompute_granularity") == "selective";
    if (is_selective && (s.has(layers) || std::ranges::count(s.keys(), layers) == 0))
      draft.expect_refusal(fmt::format("selective recomputation needs {}=null", layers));
    for (const std::string name : {"experiment_name", "trial_name", "path"}) {
      if ((role == "ref" || role == "critic") && s.has("experiment_name") &&
          !s.has(fmt::format("{}.{}", role, name)))
        draft.expect_refusal(fmt::format("{}.{} is missing", role, name));
    }
  }
  needs(offloads, "enable_offload", "offloading, which colocation implies,");
  needs(engines.are_colocated(), engine + (is_sglang ? "enable_memory_saver" : "enable_sleep_mode"),
        "an engine that sleeps");
  needs(engines.contains("critic"), "critic.is_critic", "a critic");
  if (engines.are_colocated() && sync_mode(s) == "xccl")
    draft.expect_refusal("colocation needs actor.weight_update_mode=disk, or awex");
  for (const std::string& key : {std::string("rollout.use_lora"), engine + "enable_lora"})
    needs(lora_rank > 0, key, "LoRA");
  if (lora_rank == 0 && s.flag("rollout.use_lora", false))
    draft.expect_refusal("rollout.use_lora needs actor.use_lora=True");
  if (lora_rank > s.count(engine + "max_lora_rank", is_sglang ? 0 : 16))
    draft.expect_refusal(fmt::format("{}max_lora_rank is below actor.lora_rank", engine));
  if (lora_rank > 0 && engines.at("actor").backend == Backend::megatron &&
      s.text("actor.megatron.bridge_type") != "megatron-bridge")
    draft.expect_refusal("LoRA on Megatron needs actor.megatron.bridge_type=megatron-bridge");
  if (!is_sglang) return;
  if (s.count("sglang.context_length", 32768) < longest)
    draft.expect_refusal("sglang.context_length is below the longest sequence");
  if (const int ranks = s.count("sglang.dp_size", 1);
      ranks > 1 && !s.flag("sglang.enable_dp_attention", false))
    draft.keep_unstated("sglang.dp_size", std::to_string(ranks));
}

void list_unmodelled(const Settings& s, const Engines& engines, Draft& draft) {
  const std::string_view other_engine =
      engines.at("rollout").backend == Backend::sglang ? "^vllm." : "^sglang.";
  std::vector<std::string> absent = s.keys_asked_for();
  std::erase_if(absent, [&](const std::string& key) { return s.has(key); });
  for (const auto& [key, value] : s.unread()) {
    if (const auto meant = mentions(key, {".min_"}) ? std::nullopt : slip_for(key, absent);
        meant && std::ranges::count(*meant, '.') == std::ranges::count(key, '.')) {
      draft.list_as_unknown(key, fmt::format("did you mean {}?", *meant));
      continue;
    }
    // A workflow's own code decides what its turns are.
    if (mentions(key, {"max_turns$", "^econfig.max_steps$"}))
      draft.assume("workload.turns", fmt::format("1, though {} is {}", key, value));
    const bool is_in_a_worker = mentions(key, {"^actor.", "^ref.", "^critic.", "^sglang.", "^vllm.",
                                               "^rollout.", "^gconfig.", "^enable_offload$", "^dynamic_bs$"});
    const bool is_idle =
        mentions(key, {other_engine}) || (key.starts_with("ref.") && !engines.contains("ref"));
    if (is_in_a_worker && !is_idle && !is_harmless(key) && !is_usual(key, value))
      draft.list_as_not_modelled(key, value);
  }
}

}  // namespace sim::areal
