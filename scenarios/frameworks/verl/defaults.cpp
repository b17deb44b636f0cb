#include "scenarios/frameworks/verl/defaults.h"

#include "scenarios/frameworks/verl/engines.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// A row holds for the jobs that have this.
enum class With : std::uint8_t { any, fsdp, megatron, sglang };

/// In the keys of these rows, A stands for actor_rollout_ref.
struct Row {
  Releases releases;
  With with = With::any;
  std::string_view key;
  std::string_view value;
  std::string_view why;
};

/// These are from verl/trainer/config at each tag.
constexpr auto kOlderDefaults = std::to_array<Row>({
    {before({0, 2}), With::any, "A.actor.ppo_micro_batch_size", "64"},
    {before({0, 2}), With::any, "reward_model.micro_batch_size", "64"},
    {before({0, 2}), With::fsdp, "A.ref.log_prob_micro_batch_size", "128"},
    {before({0, 2}), With::fsdp, "A.rollout.log_prob_micro_batch_size", "128"},
    {before({0, 2}), With::fsdp, "critic.ppo_micro_batch_size", "64"},
    {before({0, 2}), With::megatron, "A.ref.log_prob_micro_batch_size", "32"},
    {before({0, 2}), With::megatron, "A.rollout.log_prob_micro_batch_size", "2"},
    {before({0, 2}), With::megatron, "critic.ppo_micro_batch_size", "2"},
    {before({0, 2}), With::fsdp, "A.model.enable_gradient_checkpointing", "False"},
    {before({0, 2}), With::fsdp, "critic.model.enable_gradient_checkpointing", "False"},
    {before({0, 4}), With::megatron, "A.actor.megatron.tensor_model_parallel_size", "4"},
    {{{0, 4}, {0, 6}}, With::megatron, "A.rollout.tensor_model_parallel_size", "1"},
    {before({0, 6}), With::megatron, "A.rollout.enable_chunked_prefill", "False"},
    {{{0, 6}, {0, 6, 1}}, With::megatron, "A.actor.megatron.expert_tensor_parallel_size", "1"},
    {before({0, 7}), With::megatron, "A.ref.megatron.param_offload", "False"},
    {before({0, 8}), With::fsdp, "critic.model.use_remove_padding", "False"},
});

/// A recipe's config may refer to these defaults of verl's own, as in ${data.train_batch_size}.
constexpr auto kLastingDefaults = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"data.train_batch_size", "1024"},
    {"data.max_prompt_length", "512"},
    {"data.max_response_length", "512"},
    {"trainer.nnodes", "1"},
    {"trainer.n_gpus_per_node", "8"},
    {"A.rollout.n", "1"},
    {"A.actor.ppo_mini_batch_size", "256"},
    {"A.actor.ppo_epochs", "1"},
    {"A.actor.use_dynamic_bsz", "False"},
    {"A.actor.ppo_max_token_len_per_gpu", "16384"},
    {"A.model.use_fused_kernels", "False"},
});

/// The value is the default, at which a key gets no note.
constexpr auto kIgnored = std::to_array<Row>({
    // See workers/engine/fsdp/transformer_impl.py and workers/config/megatron_peft.py.
    {from({0, 1}), With::fsdp, "A.model.lora.rank", "0", "FSDP reads only lora_rank"},
    {from({0, 1}), With::megatron, "A.model.lora_rank", "0", "Megatron reads only lora.rank"},
    // See workers/engine_workers.py.
    {from(kUnifiedWorkers), With::fsdp, "critic.ulysses_sequence_parallel_size", "1",
     "from 0.8 only the key in critic.fsdp reaches the engine"},
    // See workers/rollout/sglang_rollout/.
    {from({0, 1}), With::sglang, "A.rollout.enable_prefix_caching", "true",
     "verl does not pass it to SGLang, which has disable_radix_cache"},
    {from({0, 1}), With::sglang, "A.rollout.max_num_batched_tokens", "8192",
     "verl does not pass it to SGLang, which has chunked_prefill_size"},
    // See workers/rollout/vllm_rollout/, and beb624610.
    {before(kPassesEngineLimits), With::any, "A.rollout.max_num_seqs", "1024",
     "before 0.6 verl does not pass it to the engine"},
    {before(kPassesEngineLimits), With::any, "A.rollout.enable_prefix_caching", "true",
     "before 0.6 verl does not pass it to the engine"},
});

std::string whole_key(std::string_view key) {
  return key.starts_with('A') ? fmt::format("actor_rollout_ref{}", key.substr(1)) : std::string(key);
}

bool holds_for(const Row& row, Job& job) {
  if (!row.releases.contains(job.release)) return false;
  if (row.with == With::sglang) return job.settings.text(rollout_key("name")) == "sglang";
  return row.with == With::any || (row.with == With::megatron) == job.is_megatron;
}

void give(Job& job, const std::string& key, std::string_view value) {
  job.settings.set(key, std::string(value), {job.input.source});
  job.settings.raw(key);
}

void respell(Job& job, const std::string& old, const std::string& key) {
  if (const std::optional<std::string> value = job.settings.raw(old)) give(job, key, *value);
}

/// See workers/megatron_workers.py at 0.3, and single_controller/base/megatron/worker.py at 0.4.
void respell_older_megatron(Job& job) {
  for (const std::string own : {"actor_rollout_ref.actor.", "actor_rollout_ref.ref.", "reward_model."}) {
    for (const std::string_view name : {"param_offload", "optimizer_offload"}) {
      if (job.release < Release{0, 4})
        respell(job, fmt::format("{}{}", own, name), fmt::format("{}megatron.{}", own, name));
    }
  }
  if (tag_of(job.release)[1] != 4) return;
  for (const auto& [model, own] : {std::pair{model_key(""), actor_key("")}, {"critic.model.", "critic."}}) {
    if (!job.settings.flag(model + "enable_gradient_checkpointing", false)) continue;
    for (const std::string_view name : {"method", "granularity", "num_layers"})
      respell(job, fmt::format("{}gradient_checkpointing_kwargs.activations_checkpoint_{}", model, name),
              fmt::format("{}megatron.override_transformer_config.recompute_{}", own, name));
  }
}

/// Before 0.7 no model inherits the actor's sizes, but only the first worker of a process creates Megatron's
/// groups: see the constructors in workers/megatron_workers.py.
void share_the_actors_grid(Job& job) {
  for (const std::string_view own : {"actor_rollout_ref.ref.", "critic.", "reward_model."}) {
    for (const std::string_view axis : {"tensor_model", "pipeline_model", "virtual_pipeline_model", "context",
                                        "expert_model", "expert_tensor"}) {
      const std::string name = fmt::format("megatron.{}_parallel_size", axis);
      const std::string key = fmt::format("{}{}", own, name);
      const std::string actors =
          job.settings.raw(actor_key(name)).value_or(axis == "expert_tensor" ? "null" : "1");
      if (job.input.needs(key) && job.settings.raw(key).value_or(actors) != actors)
        job.draft.note(fmt::format("{} is left out: every Megatron model runs on the actor's layout", key));
      give(job, key, actors);
    }
  }
}

/// VeOmni's engine is verl's FSDP2 engine with expert parallelism: see workers/engine/veomni/.
void respell_veomni(Job& job) {
  for (const std::string own : {"actor_rollout_ref.actor.", "actor_rollout_ref.ref.", "critic."}) {
    const std::string fsdp = own + (own == "critic." ? "fsdp." : "fsdp_config.");
    give(job, own + "strategy", "fsdp2");
    if (own.ends_with(".ref.")) {
      respell(job, actor_key("veomni.ulysses_parallel_size"), fsdp + "ulysses_sequence_parallel_size");
      respell(job, actor_key("veomni.fsdp_size"), fsdp + "fsdp_size");
    }
    for (const auto& [theirs, ours] : {std::pair{"param_offload", "param_offload"},
                                       {"optimizer_offload", "optimizer_offload"},
                                       {"enable_fsdp_offload", "offload_policy"},
                                       {"fsdp_size", "fsdp_size"},
                                       {"ulysses_parallel_size", "ulysses_sequence_parallel_size"}})
      respell(job, fmt::format("{}veomni.{}", own, theirs), fsdp + ours);
    if (!job.settings.flag(own + "veomni.mixed_precision", true)) give(job, fsdp + "model_dtype", "bf16");
  }
  job.draft.note(
      "VeOmni is taken as verl's FSDP2, with its kernels and with a reference that stays on the host");
}

}  // namespace

void settle_settings(Job& job) {
  for (const auto& [key, value] : kLastingDefaults) {
    if (!job.settings.has(whole_key(key))) give(job, whole_key(key), value);
  }
  // This was SGLang with turns, until 0.5.
  if (job.settings.raw(rollout_key("name")) == "sglang_async") give(job, rollout_key("name"), "sglang");
  for (const Row& row : kIgnored) {
    const std::string key = whole_key(row.key);
    if (!holds_for(row, job) || !job.settings.has(key)) continue;
    if (lower_case(job.settings.raw(key).value_or("")) != row.value)
      job.draft.note(fmt::format("{} is left out: {}", key, row.why));
    job.settings.apply_override('~' + key, {});
  }
  for (const Row& row : kOlderDefaults) {
    const std::string key = whole_key(row.key);
    if (holds_for(row, job) && !job.settings.has(key) && !job.settings.has(key + "_per_gpu"))
      give(job, key, row.value);
  }
  if (job.is_veomni) respell_veomni(job);
  if (!job.is_megatron) return;
  if (job.release < Release{0, 7}) {
    respell_older_megatron(job);
    share_the_actors_grid(job);
  }
  const std::string key = model_key("enable_gradient_checkpointing");
  if (job.settings.flag(key, false) && job.input.needs(key) &&
      !job.settings.has(actor_key("megatron.override_transformer_config.recompute_granularity")))
    job.draft.note(fmt::format("{} is left out: Megatron recomputes only with a recompute_granularity", key));
}

}  // namespace sim::verl
