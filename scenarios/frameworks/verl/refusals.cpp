// See _validate_config in trainer/ppo/ray_trainer.py. From 0.6 that is validate_config in utils/config.py,
// with the classes of workers/config/.
#include "scenarios/frameworks/verl/refusals.h"

#include "scenarios/frameworks/common/model_names.h"
#include "scenarios/frameworks/verl/engines.h"

namespace sim::verl {
namespace {

void needs_keys(Job& job, std::string_view what, const std::string& prefix,
                std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const std::string whole = prefix + std::string(key); !job.settings.has(whole))
      job.draft.expect_refusal(fmt::format("{} needs {}", what, whole));
  }
}

/// Forks add values of their own, so another one does not stop an import.
void needs_one_of(Job& job, const std::string& key, std::initializer_list<std::string> values) {
  const std::optional<std::string> value = job.settings.raw(key);
  if (!value || shell::Unknowns::any_in(*value) || value->find("${") != std::string::npos ||
      std::ranges::count(values, *value) > 0)
    return;
  job.draft.expect_refusal(
      fmt::format("{} cannot be {}; {}", key, in_quotes(*value), suggest(*value, values)));
}

void needs_one_count(Job& job, const std::string& key) {
  if (job.release < Release{0, 2}) return;
  const bool has_all = job.settings.has(key);
  const bool has_each = job.settings.has(key + "_per_gpu");
  const std::string why = fmt::format("it needs just one of {0} and {0}_per_gpu", key);
  if (has_all && has_each) refuse_in(from({0, 2}), job, key, why);
  if (!has_all && !has_each) job.draft.expect_refusal(why);
}

/// The older key counts the sequences of all devices, and is held against the prompts of a minibatch.
void check_count_of_all_devices(Job& job, const std::string& own) {
  Settings& s = job.settings;
  const std::string key = own + "ppo_micro_batch_size";
  const int all = s.count(key, 0);
  if (all == 0) return;
  const int minibatch = s.count(own + "ppo_mini_batch_size", s.count(actor_key("ppo_mini_batch_size"), 256));
  if (minibatch % all != 0)
    refuse_in(from({0, 2}), job, key, fmt::format("{} must divide ppo_mini_batch_size, {}", all, minibatch));
  const std::int64_t split = job.is_megatron ? 1 : s.count(own + "ulysses_sequence_parallel_size", 1);
  if (all * split < job.trainers)
    refuse_in(
        from(job.is_megatron ? Release{0, 2} : Release{0, 1}), job, key,
        fmt::format("it is for all {} devices, so {} is too few; use {}_per_gpu", job.trainers, all, key));
}

void check_micro_batches(Job& job) {
  Settings& s = job.settings;
  const bool is_dynamic = s.flag(actor_key("use_dynamic_bsz"), false);
  if (!is_dynamic) {
    for (const std::string& key :
         {actor_key("ppo_micro_batch_size"), rollout_key("log_prob_micro_batch_size")}) {
      needs_one_count(job, key);
      // See init_model in workers/engine_workers.py.
      if (job.release >= kUnifiedWorkers && s.has(key) && !s.has(key + "_per_gpu"))
        job.draft.note(
            fmt::format("{0} is divided among the devices, though from 0.8 verl needs {0}_per_gpu", key));
    }
    check_count_of_all_devices(job, actor_key(""));
  }
  if (job.has_reference && (!is_dynamic || !s.flag("actor_rollout_ref.ref.log_prob_use_dynamic_bsz", true)))
    needs_one_count(job, "actor_rollout_ref.ref.log_prob_micro_batch_size");
  const bool is_critic_dynamic = s.flag("critic.use_dynamic_bsz", is_dynamic);
  if (job.has_critic && !is_critic_dynamic) {
    needs_one_count(job, "critic.ppo_micro_batch_size");
    check_count_of_all_devices(job, "critic.");
  }
  if (job.has_reward_model && job.release < Release{0, 7} &&
      !s.flag("reward_model.use_dynamic_bsz", is_critic_dynamic))
    needs_one_count(job, "reward_model.micro_batch_size");
  if (const std::string key = rollout_key("log_prob_use_dynamic_bsz"); s.flag(key, is_dynamic) != is_dynamic)
    refuse_in(from(kUnifiedWorkers), job, key,
              "actor.use_dynamic_bsz and rollout.log_prob_use_dynamic_bsz must be the same");
  // The layout rules have this check where micro-batches are counted, and from 0.4 Megatron has another.
  const std::int64_t sequences = std::int64_t{job.prompts} * s.count(rollout_key("n"), 1);
  if (sequences % job.trainers != 0 && (is_dynamic || job.is_megatron))
    refuse_in({{0, 2}, job.is_megatron ? Release{0, 4} : Release{0, 6}}, job, "data.train_batch_size",
              fmt::format("the {} devices must divide the {} sequences of a batch", job.trainers, sequences));
}

/// See the constructors in workers/rollout/vllm_rollout/ and sglang_rollout/, of which these are in step.
void check_older_engine(Job& job, const std::string& engine) {
  Settings& s = job.settings;
  if (s.text(rollout_key("mode"), "sync") != "sync" || runs_a_stream(job.trainer)) return;
  if (!s.flag(rollout_key("enforce_eager"), true) && s.flag(rollout_key("free_cache_engine"), true))
    refuse_in(before(kSleepsOnRequest), job, rollout_key("enforce_eager"),
              "CUDA graphs (enforce_eager=False) need free_cache_engine=False");
  const int caps = s.count(rollout_key("prompt_length"), s.count("data.max_prompt_length", 512)) +
                   s.count(rollout_key("response_length"), s.count("data.max_response_length", 512));
  const int context = s.count(rollout_key("max_model_len"), caps);
  if (engine == "sglang" && context < caps)
    refuse_in({{0, 4}, {0, 7}}, job, rollout_key("max_model_len"),
              fmt::format("SGLang needs max_model_len to cover prompt + response, {}", caps));
  const std::string key = rollout_key("max_num_batched_tokens");
  if (engine == "vllm" && s.count(key, 8192) < context && s.flag(rollout_key("enable_chunked_prefill"), true))
    refuse_in(
        kBatchesWholeContexts, job, key,
        fmt::format("with chunked prefill, max_num_batched_tokens ({}) must cover the context of {} tokens",
                    s.count(key, 8192), context));
}

/// Only a model that is named as on the Hub is sure to have its preset's config. For any other, `sim check`
/// warns.
void check_positions(Job& job) {
  const int positions = job.actor.max_positions;
  if (positions == 0 || !is_as_published(job.settings.raw(model_key("path")).value_or(""), job.actor) ||
      job.settings.has(model_key("override_config.max_position_embeddings")) ||
      job.settings.has(model_key("override_config.rope_scaling")) ||
      job.settings.has(model_key("override_config.model_config")))
    return;
  const auto too_long = [&](int tokens) {
    return fmt::format("a context of {} tokens is above the model's {} positions", tokens, positions);
  };
  if (job.longest > positions && job.settings.raw(rollout_key("mode")).value_or("sync") == "sync")
    refuse_in({{0, 2}, {0, 7}}, job, "data.max_response_length", too_long(job.longest));
  if (job.context > positions)
    refuse_in(from({0, 7, 1}), job, rollout_key("max_model_len"), too_long(job.context));
}

/// See RolloutConfig, and the servers in workers/rollout/.
void check_engine(Job& job) {
  Settings& s = job.settings;
  const std::string engine = s.text(rollout_key("name"), "vllm");
  if (job.release < Release{0, 7}) check_older_engine(job, engine);
  if (s.raw(rollout_key("mode")) == "sync")
    refuse_in(from({0, 7}), job, rollout_key("mode"), "the mode sync is gone");
  const int tp = s.count(rollout_key("tensor_model_parallel_size"), 2);
  const std::int64_t dp = s.count(rollout_key("data_parallel_size"), 1);
  if (dp > 1 && job.generators % (tp * dp) != 0)
    refuse_in(
        from({0, 6}), job, rollout_key("data_parallel_size"),
        fmt::format("an engine's {} x {} devices must divide the {} of its pool", tp, dp, job.generators));
  const int node =
      s.count(generates_apart(job.trainer) ? "rollout.n_gpus_per_node" : "trainer.n_gpus_per_node", 8);
  if (engine == "vllm" && dp > 1 && job.trainer != Trainer::separate_async && tp * dp > node &&
      node % tp != 0)
    refuse_in(from(s.count(rollout_key("expert_parallel_size"), 1) > 1 ? Release{0, 6} : Release{0, 8}), job,
              rollout_key("tensor_model_parallel_size"),
              fmt::format("with data_parallel_size, it must divide the {} devices of a node", node));
  if (const std::string key = rollout_key("moe_tensor_parallel_size"); s.has(key)) {
    const std::int64_t moe_tp = s.count(key, 1);
    if (engine != "trtllm" && moe_tp > 1)
      refuse_in(from({0, 7, 1}), job, key, "only TensorRT-LLM has moe_tensor_parallel_size");
    if (engine == "trtllm" && moe_tp * s.count(rollout_key("expert_parallel_size"), 1) != tp)
      refuse_in(from({0, 7, 1}), job, key,
                "times expert_parallel_size, it must be tensor_model_parallel_size");
  }
  if (engine == "sglang" && s.text(rollout_key("quantization"), "fp8") != "fp8")
    refuse_in(from({0, 7}), job, rollout_key("quantization"), "SGLang's only quantization is fp8");
  constexpr int kLargestRank = 512;
  if (engine == "vllm" && job.lora_rank > kLargestRank && !s.flag(model_key("lora.merge"), false))
    refuse_in(from({0, 6, 1}), job, model_key(job.is_megatron ? "lora.rank" : "lora_rank"),
              fmt::format("vLLM takes a LoRA rank of at most {}", kLargestRank));
}

/// These keys have no bearing on time or memory, so one that is unknown must not stop the import.
void check_sampling(Job& job) {
  const auto is = [&](const std::string& key, std::initializer_list<std::string_view> values) {
    return mentions(lower_case(job.settings.raw(key).value_or("")), values);
  };
  if (is(rollout_key("val_kwargs.do_sample"), {"^true$"}) && is(rollout_key("temperature"), {"^0$", "^0.0$"}))
    refuse_in(from({0, 3}), job, rollout_key("temperature"),
              "val_kwargs.do_sample needs a temperature above 0");
  if (job.settings.has("data.sampler.class_path") && !is("data.dataloader_num_workers", {"^0$"}))
    job.draft.expect_refusal("a sampler of your own needs data.dataloader_num_workers=0");
  needs_one_of(
      job, actor_key("loss_agg_mode"),
      {"token-mean", "token-sum", "seq-mean-token-sum", "seq-mean-token-mean", "seq-mean-token-sum-norm"});
  needs_one_of(job, "algorithm.adv_estimator",
               {"gae", "grpo", "reinforce_plus_plus", "reinforce_plus_plus_baseline", "remax", "rloo", "opo",
                "grpo_passk", "gpg", "rloo_vectorized", "grpo_vectorized", "optimal_token_baseline",
                "tir_optimal_token_baseline", "gdpo"});
  needs_one_of(job, "algorithm.kl_ctrl.type", {"fixed", "adaptive"});
  for (const std::string_view name : {"optim.warmup_style", "optim.lr_scheduler_type"}) {
    if (!job.is_megatron && !job.is_veomni) needs_one_of(job, actor_key(name), {"constant", "cosine"});
  }
}

/// See Megatron's transformer/transformer_config.py and optimizer/optimizer_config.py.
void check_megatron(Job& job, const std::string& own) {
  Settings& s = job.settings;
  const std::string recompute = own + "megatron.override_transformer_config.recompute_";
  const std::string granularity = s.text(recompute + "granularity");
  if (granularity == "full") needs_keys(job, "full recomputation", recompute, {"method", "num_layers"});
  if (granularity == "selective" && s.has(recompute + "num_layers"))
    job.draft.expect_refusal(fmt::format("selective recomputation needs {}num_layers=null", recompute));
  needs_one_of(job, own + "megatron.dtype", {"bfloat16", "float16"});
  needs_one_of(job, own + "megatron.router_replay.mode", {"disabled", "R2", "R3"});
  if (job.release >= Release{0, 9} &&
      lower_case(s.raw(own + "megatron.dynamic_context_parallel").value_or("")) == "true")
    needs_keys(job, "dynamic context parallelism", own, {"megatron.max_seqlen_per_dp_cp_rank"});
  const std::string optimizer = own + "optim.override_optimizer_config.";
  if (s.flag(optimizer + "optimizer_cpu_offload", false))
    needs_keys(job, "an optimizer on the host", optimizer, {"optimizer_offload_fraction"});
}

void check_other_models(Job& job) {
  Settings& s = job.settings;
  // See trainer/main_ppo.py.
  const std::string critics = s.raw("critic.strategy").value_or("");
  if (mentions(critics, {"^fsdp", "^megatron$"}) && (critics == "megatron") != job.is_megatron)
    refuse_in(before({0, 6}), job, "critic.strategy", "the critic needs the actor's strategy");
  if (!job.is_megatron && job.release == Release{0, 7, 1} && s.flag(model_key("mtp.enable"), false))
    refuse_in({{0, 7, 1}, {0, 8}}, job, model_key("mtp.enable"), "FSDP has no multi-token prediction");
  const std::string engine = job.is_megatron ? "critic.megatron." : "critic.fsdp.";
  if (job.has_critic) needs_keys(job, "a critic", "critic.", {"model.path"});
  if (job.has_critic && job.release >= kUnifiedWorkers && !s.flag(engine + "use_dynamic_bsz", true))
    needs_keys(job, "a critic that counts sequences", engine,
               {"micro_batch_size_per_gpu", "infer_micro_batch_size_per_gpu"});
  // See workers/config/distillation.py.
  const std::string context = fmt::format("{}inference.max_model_len", kTeacher);
  if (job.has_teacher && s.count(context, job.longest + 1) <= job.longest)
    refuse_in(from({0, 8}), job, context,
              fmt::format("the teacher needs room for prompt, response and one token, {}", job.longest + 1));
  if (job.has_reward_model && job.reward.starts_with("reward."))
    needs_keys(job, "a reward model", job.reward, {"model_path", "rollout.name"});
  if (job.has_reward_model && s.flag(job.reward + "enable_resource_pool", false))
    needs_keys(job, "its pool", job.reward, {"nnodes"});
}

/// See each trainer's constructor.
void check_trainer(Job& job) {
  Settings& s = job.settings;
  const bool is_v1 = job.release >= kV1Trainer && s.flag("trainer.use_v1", true);
  if (job.estimator == "remax" && job.trainer == Trainer::synchronous && is_v1)
    job.draft.expect_refusal("the V1 trainer generates no baseline, so ReMax needs trainer.use_v1=False");
  if (job.trainer == Trainer::separate_async &&
      s.text(rollout_key("checkpoint_engine.backend"), "naive") == "naive")
    job.draft.expect_refusal("separate_async needs a checkpoint_engine.backend such as nccl");
  const std::string hybrid = "actor_rollout_ref.hybrid_engine";
  const bool is_apart = job.trainer == Trainer::fully_async || job.trainer == Trainer::one_step_off;
  if (is_apart && s.flag(hybrid, true))
    job.draft.expect_refusal(fmt::format("this trainer needs {}=False", hybrid));
  if (job.trainer == Trainer::synchronous && !is_v1 && !s.flag(hybrid, true))
    refuse_in(from({0, 1}), job, hybrid, "this trainer has only a hybrid engine");
  if (job.trainer == Trainer::fully_async &&
      (s.raw("data.train_batch_size") != "0" || s.raw("data.gen_batch_size").value_or("1") != "1"))
    job.draft.expect_refusal("this trainer needs data.train_batch_size=0 and data.gen_batch_size=1");
  if (job.trainer == Trainer::fully_async && !s.flag(rollout_key("calculate_log_probs"), true))
    refuse_in(from(kFullyAsync), job, rollout_key("calculate_log_probs"),
              "this trainer needs calculate_log_probs");
  if (tag_of(job.release)[1] != 4 || !s.flag(rollout_key("multi_turn.enable"), false)) return;
  if (job.estimator != "grpo")
    refuse_in({{0, 4}, {0, 5}}, job, "algorithm.adv_estimator", "a job with turns needs GRPO");
  if (!s.has(rollout_key("multi_turn.interaction_config_path")))
    needs_keys(job, "a job with turns", rollout_key("multi_turn."), {"tool_config_path"});
}

std::string releases_text(const Releases& releases) {
  if (releases.end > kNewestDefaults) return fmt::format("from {}", release_text(releases.first));
  return fmt::format("from {} until {}", release_text(releases.first), release_text(releases.end));
}

}  // namespace

void refuse_in(const Releases& releases, Job& job, const std::string& key, const std::string& why) {
  if (job.input.has_run || !releases.contains(job.release)) return;
  if (job.input.is_of_export) return job.draft.expect_refusal(why);
  if (!releases.contains(job.oldest_release))
    return job.draft.expect_refusal(fmt::format("{} in verl {}: {}", key, releases_text(releases), why));
  throw job.settings.error_at(
      key,
      fmt::format("verl refuses this {}: {}. Change it, as with --env {}=VALUE, or name another release with "
                  "--verl-version",
                  releases_text(releases), why, key));
}

void check_as_verl_does(Job& job) {
  if (job.input.has_run) return;
  check_micro_batches(job);
  check_engine(job);
  check_positions(job);
  check_sampling(job);
  check_other_models(job);
  if (job.is_megatron) check_megatron(job, actor_key(""));
  if (job.is_megatron && job.has_critic) check_megatron(job, "critic.");
  check_trainer(job);
}

}  // namespace sim::verl
