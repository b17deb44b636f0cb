// The prompts of a step, and their lengths.
#include "scenarios/frameworks/verl/engines.h"
#include "scenarios/frameworks/verl/episodes.h"
#include "scenarios/frameworks/verl/refusals.h"

namespace sim::verl {
namespace {

/// Before 0.8 the FSDP workers split their share, and train on whatever is left at its end: see update_policy
/// in workers/actor/dp_actor.py. `own` is the prefix of the model's keys.
int minibatches_for(Job& job, const std::string& own, int prompts_each) {
  const std::string key = own + "ppo_mini_batch_size";
  const bool counts_sequences = minibatch_counts_sequences(job.release, own == "critic.", job.is_megatron);
  const std::int64_t batch =
      std::int64_t{job.prompts} * (counts_sequences ? job.settings.count(rollout_key("n"), 1) : 1);
  const bool splits_evenly = job.is_megatron || job.release >= kUnifiedWorkers;
  const std::string too_many =
      fmt::format("{} is more than data.train_batch_size, {}", prompts_each, job.prompts);
  if (splits_evenly && prompts_each > batch) throw job.settings.error_at(key, too_many);
  if (splits_evenly && batch % prompts_each != 0)
    throw job.settings.error_at(
        key, fmt::format("{} does not divide data.train_batch_size, {}", prompts_each, job.prompts));
  if (prompts_each > job.prompts &&
      !job.settings.flag(own + "use_dynamic_bsz", job.settings.flag(actor_key("use_dynamic_bsz"), false)))
    refuse_in(from({0, 3}), job, key, too_many);
  const std::int64_t minibatches =
      std::min<std::int64_t>(divide_rounding_up(batch, prompts_each), kMostSequences);
  if (prompts_each > batch) {
    job.draft.note(
        fmt::format("{} is above the batch, which is trained as one minibatch; verl 0.3 and later refuse "
                    "that without use_dynamic_bsz",
                    key));
  } else if (batch % prompts_each != 0) {
    job.draft.note(fmt::format("{} does not divide the batch, whose {} minibatches are taken to be alike",
                               key, minibatches));
  }
  return static_cast<int>(minibatches);
}

/// Only the trainer of the DAPO recipe generates `gen_batch_size` prompts a round. A file may not tell
/// which trainer it is for, but V1 has no use for more prompts than a step's.
bool generates_in_rounds(Job& job) {
  return job.trainer == Trainer::synchronous &&
         (mentions(job.input.entry, {"dapo"}) || job.release < kV1Trainer ||
          job.settings.count("data.gen_batch_size", 0, 0) > job.prompts);
}

/// See dapo_ray_trainer.py in verl-recipe, which trains on a whole round unless it filters.
void add_rounds(Job& job) {
  const int generated = job.settings.count("data.gen_batch_size", job.prompts);
  if (generated != job.prompts && !mentions(job.input.entry, {"dapo"}))
    job.draft.note("gen_batch_size is taken as the DAPO recipe takes it, though the V1 trainer would not");
  if (!job.resamples) {
    job.prompts = generated;
    return;
  }
  const std::int64_t rounds = divide_rounding_up(job.prompts, generated);
  for (const std::string_view rpc : {"generate", "generate_baseline"}) {
    if (rpc != "generate" && job.estimator != "remax") continue;
    if (generated != job.prompts)
      set_at(job.draft.section("rpcs"), {rpc, "workload", "prompts"}, Node::integer(generated));
    if (rounds > 1) set_at(job.draft.section("rpcs"), {rpc, "rounds"}, Node::integer(rounds));
  }
  job.draft.assume("rpcs.generate.rounds",
                   fmt::format("{}, though filter_groups generates again until the batch is full", rounds));
}

/// V1 replaces each group that it rejects. The trainers under experimental/ do not filter.
void add_filter(Job& job) {
  job.settings.raw("data.gen_batch_size");
  if (!job.resamples) return;
  if (job.trainer == Trainer::fully_async || job.trainer == Trainer::one_step_off) {
    job.draft.note("algorithm.filter_groups has no effect under this trainer");
    return;
  }
  job.draft.assume("workload.filtered",
                   "0, though filter_groups rejects the groups whose rewards are all equal");
  if (job.trainer == Trainer::synchronous)
    job.draft.note("a filtered group is replaced by one, where verl starts two and discards the surplus");
}

void count_prompts(Job& job, int prompts_each) {
  if (job.trainer != Trainer::fully_async) {
    job.prompts = job.settings.count("data.train_batch_size", 1024);
    return;
  }
  const std::int64_t prompts = std::int64_t{prompts_each} * job.stream_settings().minibatches_between_syncs();
  if (prompts > kMostSequences)
    throw job.settings.error_at(actor_key("ppo_mini_batch_size"),
                                fmt::format("{} prompts a step is too many", prompts));
  job.prompts = static_cast<int>(prompts);
}

}  // namespace

void add_workload(Job& job) {
  Node& workload = job.draft.section("workload");
  const int prompts_each = job.settings.count(actor_key("ppo_mini_batch_size"), 256);
  count_prompts(job, prompts_each);
  generates_in_rounds(job) ? add_rounds(job) : add_filter(job);
  job.minibatches = minibatches_for(job, actor_key(""), prompts_each);
  const int epochs = job.settings.count(actor_key("ppo_epochs"), 1);
  workload.set("prompts", Node::integer(job.prompts));
  set_unless(workload, "samples_per_prompt", job.settings.count(rollout_key("n"), 1), 1);
  set_unless(workload, "minibatches", job.minibatches, 1);
  set_unless(workload, "epochs", epochs, 1);
  const int longest_prompt =
      job.settings.count(rollout_key("prompt_length"), job.settings.count("data.max_prompt_length", 512));
  int longest_response =
      job.settings.count(rollout_key("response_length"), job.settings.count("data.max_response_length", 512));
  const std::string engine =
      rollout_key(fmt::format("engine_kwargs.{}.", job.settings.text(rollout_key("name"), "vllm")));
  job.context =
      job.settings.count(job.settings.first_of({engine + "max_model_len", rollout_key("max_model_len")}), 0);
  if (job.context > longest_prompt && job.context < longest_prompt + longest_response) {
    longest_response = job.context - longest_prompt;
    job.draft.note(fmt::format("max_model_len cuts responses short; they are taken to end by {} tokens",
                               longest_response));
  }
  job.longest = longest_prompt + longest_response;
  job.draft.set_lengths(longest_prompt, import_episodes(job.settings, job.draft, longest_response),
                        job.settings.flag(rollout_key("ignore_eos"), false));
  if (!job.has_critic) return;
  const auto set_for_critic = [&](std::string_view key, int value, int actors) {
    if (value != actors)
      set_at(job.draft.section("rpcs"), {"train_critic", "workload", key}, Node::integer(value));
  };
  set_for_critic(
      "minibatches",
      minibatches_for(job, "critic.", job.settings.count("critic.ppo_mini_batch_size", prompts_each)),
      job.minibatches);
  set_for_critic("epochs", job.settings.count("critic.ppo_epochs", epochs), epochs);
}

}  // namespace sim::verl
