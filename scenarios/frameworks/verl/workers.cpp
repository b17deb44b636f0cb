// Where and how each of a job's infer and train RPCs runs.
#include "scenarios/frameworks/verl/engines.h"
#include "scenarios/frameworks/verl/job.h"
#include "scenarios/frameworks/verl/passes.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

Node on(const Node& mesh, Node layout) {
  layout.entries.insert(layout.entries.begin(), {"mesh", mesh});
  return layout;
}

/// See update_policy in workers/actor/, and from 0.8 trainer/ppo/ray_trainer.py.
bool trains_with_entropy(Job& job) {
  const double coefficient =
      job.settings.number(actor_key("entropy_coeff"), job.release < Release{0, 4} ? 0.001 : 0);
  const bool asks = job.settings.flag(actor_key("calculate_entropy"), false);
  return coefficient != 0 || (asks && obeys_calculate_entropy(job.release, job.is_megatron));
}

/// Gives those of training and of the values. From 0.8 the critic's engine hears only of two budgets, and
/// V1 takes both from one key: see _setup in trainer/ppo/v1/trainer_base.py, and init_workers in
/// trainer/ppo/ray_trainer.py.
std::pair<Passes::Sizing, Passes::Sizing> critic_sizings(Job& job, bool actor_is_dynamic) {
  const bool asks_for_a_budget = job.settings.flag("critic.use_dynamic_bsz", actor_is_dynamic);
  const int budget = job.settings.count("critic.ppo_max_token_len_per_gpu", 32768);
  const int forward_budget = job.settings.count("critic.forward_max_token_len_per_gpu", budget);
  const std::string count = "critic.ppo_micro_batch_size";
  const std::string forward_count = "critic.forward_micro_batch_size";
  if (job.release < kUnifiedWorkers) {
    const bool has_own_size = job.settings.has(forward_count + "_per_gpu") || job.settings.has(forward_count);
    return {{asks_for_a_budget, budget, count},
            {asks_for_a_budget, forward_budget, has_own_size ? forward_count : count}};
  }
  for (const std::string& unused : {count, forward_count})
    job.settings.first_of({unused, unused + "_per_gpu"});
  const std::string engine = job.is_megatron ? "critic.megatron." : "critic.fsdp.";
  const bool is_dynamic = job.settings.flag(engine + "use_dynamic_bsz", true);
  const int scoring = job.settings.count("critic.ppo_infer_max_token_len_per_gpu", 32768);
  const int training =
      job.release >= kV1Trainer && job.settings.flag("trainer.use_v1", true) ? scoring : budget;
  if (is_dynamic && (!asks_for_a_budget || training != budget))
    job.draft.note(
        fmt::format("the critic trains on {} tokens a device: from 0.8 verl ignores its counts, and V1 "
                    "reads only critic.ppo_infer_max_token_len_per_gpu",
                    training));
  return {{is_dynamic, training, engine + "micro_batch_size"},
          {is_dynamic, scoring, engine + "infer_micro_batch_size"}};
}

/// A model that scores on an inference engine.
Node served(Job& job, const Node& mesh, const std::string& prefix, const ModelShape& shape) {
  Node entry = Node::map({{"mesh", mesh}});
  Engines(job.settings, job.draft, job.release).add_grid(entry, prefix, shape);
  const int tokens = std::max(job.longest, job.settings.count(prefix + "max_num_batched_tokens", 8192));
  const int sequences = job.settings.count(prefix + "max_num_seqs", 1024);
  if (std::int64_t{sequences} * job.longest <= tokens) {
    entry.set("micro_batch", Node::integer(sequences));
  } else {
    entry.set("micro_tokens", Node::integer(tokens));
  }
  const std::string share = fmt::format("{}", job.settings.number(prefix + "gpu_memory_utilization", 0.5));
  job.draft.keep_unstated(prefix + "gpu_memory_utilization", share);
  job.draft.keep_unstated(prefix + "max_model_len", job.settings.text(prefix + "max_model_len"));
  job.draft.note(fmt::format(
      "{}gpu_memory_utilization is {}, but that engine is taken to claim only what one micro-batch needs",
      prefix, share));
  if (job.settings.flag(prefix + "free_cache_engine", true) && mesh.scalar == job.trainer_mesh.scalar)
    entry.set("offload", Node::boolean(true));
  return entry;
}

/// On an inference engine, or in older versions on the trainer's backend.
void add_reward_model(Job& job, Passes& passes, bool is_dynamic) {
  Node entry;
  if (job.settings.has(job.reward + "rollout.name") || job.reward.starts_with("reward.")) {
    entry = served(job, job.reward_mesh, job.reward + "rollout.", job.reward_model);
  } else {
    const Node layout = passes.layout({job.reward,
                                       job.reward + "model.",
                                       {job.reward + (job.is_megatron ? "megatron." : "model.fsdp_config.")},
                                       false},
                                      job.reward_model);
    entry = on(job.reward_mesh, layout);
    passes.size_micro_batch(entry, layout,
                            {job.settings.flag(job.reward + "use_dynamic_bsz", is_dynamic),
                             job.settings.count(job.reward + "forward_max_token_len_per_gpu", 32768),
                             job.reward + "micro_batch_size"});
  }
  job.place("reward", entry);
}

}  // namespace

void add_passes(Job& job) {
  // A whole config that lacks this key is older than the key.
  const bool is_old = job.is_megatron && job.input.has_every_default &&
                      !job.settings.has(actor_key("megatron.override_transformer_config.attention_backend"));
  Passes passes(job.settings, job.draft, job.is_megatron,
                is_old ? std::min(job.release, Release{0, 5, 0}) : job.release, job.trainers,
                !generates_apart(job.trainer));
  const std::string section = job.is_megatron ? "megatron." : "fsdp_config.";
  // Until f2a76acd9, the FSDP worker of the actor and the reference counted micro-batches in prompts.
  const int samples =
      job.release < Release{0, 2} && !job.is_megatron ? job.settings.count(rollout_key("n"), 1) : 1;
  const Passes::Sizing training{job.settings.flag(actor_key("use_dynamic_bsz"), false),
                                job.settings.count(actor_key("ppo_max_token_len_per_gpu"), 16384),
                                actor_key("ppo_micro_batch_size"), samples};
  const auto scoring = [&](const std::string& prefix) {
    return Passes::Sizing{
        job.settings.flag(prefix + "log_prob_use_dynamic_bsz", training.is_dynamic),
        job.settings.count(prefix + "log_prob_max_token_len_per_gpu", training.tokens_a_device),
        prefix + "log_prob_micro_batch_size", samples};
  };
  const auto add = [&](std::string_view rpc, Node entry, const Node& layout, const Passes::Sizing& sizing) {
    passes.size_micro_batch(entry, layout, sizing);
    job.place(rpc, entry);
  };
  const auto like = [](std::string_view rpc) { return Node::map({{"like", Node::text(rpc)}}); };

  Node actor = passes.layout({actor_key(""), model_key(""), {actor_key(section)}}, job.actor);
  passes.add_tiled_mlp(actor, model_key(""), training, job.longest);
  Node train = on(job.trainer_mesh, actor);
  if (trains_with_entropy(job)) train.set("entropy", Node::boolean(true));
  add("train", train, actor, training);
  const Passes::Sizing own_scoring = scoring(rollout_key(""));
  if (job.recomputes_log_probs) add("old_log_prob", like("train"), actor, own_scoring);
  for (const std::string_view unused : {"log_prob_micro_batch_size", "log_prob_micro_batch_size_per_gpu"})
    job.settings.raw(rollout_key(unused));
  const std::string ref = "actor_rollout_ref.ref.";
  if (job.has_reference && job.lora_rank > 0) {
    // Before 0.7 this is the same call as old_log_prob, which computes the entropy.
    Node entry = like("train");
    // From 0.8 the reference's own keys are not read.
    const bool has_own_size = job.settings.has(ref + "log_prob_micro_batch_size_per_gpu") ||
                              job.settings.has(ref + "log_prob_max_token_len_per_gpu");
    if (job.release >= Release{0, 7}) entry.set("entropy", Node::boolean(false));
    add("ref_log_prob", entry, actor,
        has_own_size && job.release < kUnifiedWorkers ? scoring(ref) : own_scoring);
  }
  if (job.has_reference && job.lora_rank == 0) {
    Worker worker{ref, model_key(""), {ref + section}, false};
    if (job.is_megatron) worker.engine.push_back(actor_key(section));
    Node layout = passes.layout(worker, job.reference);
    passes.add_tiled_mlp(layout, job.settings.has(ref + "tiled_mlp") ? ref : model_key(""), scoring(ref),
                         job.longest);
    add("ref_log_prob", on(job.trainer_mesh, layout), layout, scoring(ref));
  }
  if (job.has_critic) {
    Node layout = passes.layout(
        {"critic.", "critic.model.",
         job.is_megatron ? std::vector<std::string>{"critic.megatron."}
                         : std::vector<std::string>{"critic.fsdp.", "critic.model.fsdp_config."}},
        job.critic);
    const auto [sizing, of_values] = critic_sizings(job, training.is_dynamic);
    passes.add_tiled_mlp(layout, "critic.model.", sizing, job.longest);
    add("train_critic", on(job.trainer_mesh, layout), layout, sizing);
    add("values", like("train_critic"), layout, of_values);
  }
  if (job.has_reward_model) add_reward_model(job, passes, training.is_dynamic);
  if (job.has_teacher) {
    job.place("teacher", served(job, job.teacher_mesh, fmt::format("{}inference.", kTeacher), job.teacher));
    job.draft.note(
        "the teacher is taken to start when generation ends, though it scores each response as it comes");
  }
}

}  // namespace sim::verl
