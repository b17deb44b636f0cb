// Keys and defaults are those of verl at 1dda039, and of its release tags where they moved.
#include "scenarios/frameworks/common/console_text.h"
#include "scenarios/frameworks/verl/defaults.h"
#include "scenarios/frameworks/verl/device.h"
#include "scenarios/frameworks/verl/engines.h"
#include "scenarios/frameworks/verl/job.h"
#include "scenarios/frameworks/verl/keys.h"
#include "scenarios/frameworks/verl/passes.h"
#include "scenarios/frameworks/verl/refusals.h"
#include "scenarios/frameworks/verl/supervised.h"
#include "scenarios/frameworks/verl/unmodelled.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

constexpr int kUsualLoraRank = 32;

/// Only Megatron trains multi-token prediction (df340d703). The FSDP worker that freezes a tower
/// (9bbe745f8) is gone from 0.8, and nothing else reads its key.
void add_trained_parts(Job& job) {
  if (job.is_megatron && job.actor.mtp_layers > 0 && job.settings.flag(model_key("mtp.enable"), false) &&
      job.settings.flag(model_key("mtp.enable_train"), false))
    job.draft.set_model_key("actor", {"train_mtp"}, Node::boolean(true));
  if (!job.is_megatron && job.actor.vision && job.release < Release{0, 8, 0} &&
      job.settings.flag(actor_key("freeze_vision_tower"), false))
    job.draft.set_model_key("actor", {"vision", "frozen"}, Node::boolean(true));
}

/// Until use_kl_in_reward came, after 0.3, trainer/main_ppo.py always built a reference.
bool has_a_reference(Job& job) {
  const std::string key = "algorithm.use_kl_in_reward";
  const bool has_the_choice = job.release >= Release{0, 4} || job.input.needs(key) ||
                              (job.input.has_every_default && job.settings.has(key));
  const bool is_in_reward = job.settings.flag(key, false);
  return job.settings.flag(actor_key("use_kl_loss"), false) || is_in_reward || !has_the_choice;
}

/// The first rank of a worker prints it: see _build_model_optimizer in workers/fsdp_workers.py.
void offer_the_printed_model(Job& job) {
  const std::string& log = job.input.source->text;
  if (const std::size_t config = log.find('{', log.find("Model config after override: "));
      job.input.is_a_log && config != std::string::npos)
    job.draft.offer_config(model_key("path"), printed_json(job.input.source, config));
}

void find_roles(Job& job) {
  job.trainer = trainer_of(job.input, job.release, job.draft);
  job.estimator = lower_case(job.settings.text("algorithm.adv_estimator", "gae"));
  job.has_critic = job.settings.flag("critic.enable", job.estimator == "gae");
  job.has_reference = has_a_reference(job);
  job.reward = job.settings.has("reward.reward_model.enable") && !job.settings.has("reward_model.enable")
                   ? "reward.reward_model."
                   : "reward_model.";
  job.has_reward_model = job.settings.flag(job.reward + "enable", false);
  job.lora_rank = std::max(job.settings.count(model_key("lora_rank"), 0, 0),
                           job.settings.count(model_key("lora.rank"), 0, 0));
  if (job.settings.raw(model_key("lora_adapter_path")) && job.lora_rank == 0) {
    job.lora_rank = kUsualLoraRank;
    job.draft.assume("models.actor.lora_rank",
                     fmt::format("{}; the adapter's own is in its files", job.lora_rank));
  }
  job.has_teacher = job.settings.flag("distillation.enabled", false);
  if (job.has_teacher && !job.settings.has(fmt::format("{}model_path", kTeacher)))
    throw job.settings.error_at("distillation.enabled",
                                "distillation from several teachers is not supported");

  offer_the_printed_model(job);
  job.actor = job.draft.add_model("actor", model_key("path"), Head::lm, job.lora_rank);
  add_trained_parts(job);
  if (job.has_reference && job.lora_rank == 0)
    job.reference = job.draft.add_model(
        "ref", job.settings.first_of({"actor_rollout_ref.ref.model.path", model_key("path")}), Head::lm, 0);
  if (job.has_critic)
    job.critic =
        job.draft.add_model("critic", job.settings.first_of({"critic.model.path", model_key("path")}),
                            Head::value, job.settings.count("critic.model.lora_rank", 0, 0));
  if (job.has_reward_model)
    job.reward_model = job.draft.add_model(
        "reward", job.settings.first_of({job.reward + "model_path", job.reward + "model.path"}), Head::value,
        0);
  if (job.has_teacher)
    job.teacher = job.draft.add_model("teacher", fmt::format("{}model_path", kTeacher), Head::lm, 0);

  std::vector<std::vector<std::pair<std::string, std::string>>> stages{
      {{"generate", "actor"}}, {}, {{"train", "actor"}}};
  if (job.estimator == "remax") stages[0].emplace_back("generate_baseline", "actor");
  job.recomputes_log_probs = job.stream_settings().recomputes_log_probs();
  if (job.recomputes_log_probs) stages[1].emplace_back("old_log_prob", "actor");
  // Under LoRA the reference is the actor with its adapters off.
  if (job.has_reference) stages[1].emplace_back("ref_log_prob", job.lora_rank > 0 ? "actor" : "ref");
  if (job.has_teacher) stages[1].emplace_back("teacher", "teacher");
  if (job.has_reward_model) stages[1].emplace_back("reward", "reward");
  if (job.has_critic) {
    stages[1].emplace_back("values", "critic");
    stages[2].emplace_back("train_critic", "critic");
  }
  job.resamples = job.settings.flag("algorithm.filter_groups.enable", false);
  job.draft.set_rpcs(
      job.has_critic ? "ppo" : (job.estimator == "remax" ? "remax" : (job.resamples ? "dapo" : "grpo")),
      stages);
  if (job.trainer == Trainer::one_step_off)
    set_at(job.draft.section("rpcs"), {"generate", "staleness"}, Node::integer(1));
}

/// Before 0.7 vLLM has only its first engine, V0. In 0.8 it falls back on that for either of these variables.
bool has_first_vllm_engine(const Job& job) {
  if (job.release >= kPassesEngineLimits) return false;
  return job.release < Release{0, 3} ||
         std::ranges::any_of(split(job.input.source->text, '\n'), [](std::string_view line) {
           return line.find("VLLM_") < line.find('#') &&
                  mentions(line, {"VLLM_ATTENTION_BACKEND=XFORMERS", "VLLM_USE_V1=0"});
         });
}

void add_generation(Job& job) {
  const Generation generation{.mesh = job.generator_mesh,
                              .longest = job.longest,
                              .context = job.context,
                              .trainer = job.trainer,
                              .has_first_vllm_engine = has_first_vllm_engine(job)};
  const Node entry = Engines(job.settings, job.draft, job.release).generator(generation, job.actor);
  const int bucket =
      job.settings.count(rollout_key("checkpoint_engine.update_weights_bucket_megabytes"), kUsualBucket);
  if (bucket != kUsualBucket)
    set_at(job.draft.section("calibration"), {"verl", "sync_bucket"},
           Node::text(fmt::format("{}MiB", std::clamp(bucket, 16, 16384))));
  job.place("generate", entry);
  if (job.estimator == "remax") job.place("generate_baseline", Node::map({{"like", Node::text("generate")}}));
}

void add_stream(Job& job) {
  if (job.estimator == "remax")
    throw job.settings.error_at("algorithm.adv_estimator", "ReMax is not supported beside a stream");
  if (job.has_reward_model && generates_apart(job.trainer) &&
      !job.settings.flag(job.reward + "enable_resource_pool", false))
    throw job.settings.error_at(
        job.reward + "enable",
        "beside a stream on devices of its own, a reward model needs enable_resource_pool");
  // verl counts an engine with data-parallel ranks as one replica.
  std::int64_t devices_each = job.settings.count(rollout_key("tensor_model_parallel_size"), 2);
  for (const std::string_view key : {"data_parallel_size", "pipeline_model_parallel_size"})
    devices_each =
        std::min<std::int64_t>(devices_each * job.settings.count(rollout_key(key), 1), job.generators);
  job.draft.set_stream(
      job.stream_settings().stream({.samples_per_prompt = job.settings.count(rollout_key("n"), 1),
                                    .minibatches = job.minibatches,
                                    .replicas = static_cast<int>(job.generators / devices_each)}));
}

void list_the_rest(Job& job) {
  std::vector<std::string_view> idle{job.is_megatron ? "fsdp" : ".megatron.", "torchtitan"};
  if (!job.is_veomni) idle.emplace_back("veomni");
  if (!job.has_critic) idle.emplace_back("^critic.");
  if (!job.has_reference || job.lora_rank > 0) idle.emplace_back(".ref.");
  if (!job.has_reward_model) idle.emplace_back("reward_model.");
  if (!job.has_teacher) idle.emplace_back("^distillation.");
  if (job.lora_rank == 0) idle.emplace_back("_modules$");
  list_unknown_keys(job.input, {config_of(job.input), job.release}, job.draft);
  list_unmodelled(job.settings, idle, job.draft);
}

}  // namespace

Imported import_input(Input input, const ImportOptions& options) {
  refuse_foreign_keys(input);
  refuse_unsupported(input);
  Draft draft("verl", input.settings, options);
  const auto [release, oldest] = settle_release(input, options, draft);
  for (std::string& note : input.notes) draft.note(std::move(note));
  if (input.is_supervised()) {
    add_fine_tuning(input, draft, release);
    return draft.finished();
  }
  Job job{input, input.settings, draft, release, oldest, trains_on_megatron(input), trains_on_veomni(input)};
  settle_settings(job);
  find_roles(job);
  add_cluster(job);
  add_workload(job);
  add_device(job);
  add_generation(job);
  add_passes(job);
  if (runs_a_stream(job.trainer)) add_stream(job);
  list_the_rest(job);
  check_as_verl_does(job);
  return draft.finished();
}

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return import_input(read_any_form(source, options), options);
}

}  // namespace sim::verl
