// A job while it is imported, and the steps of an import that have files of their own.
#pragma once

#include "scenarios/frameworks/verl/release.h"
#include "scenarios/frameworks/verl/streams.h"

namespace sim::verl {

inline constexpr std::string_view kTeacher = "distillation.teacher_models.teacher_model.";

inline std::string actor_key(std::string_view name) {
  return fmt::format("actor_rollout_ref.actor.{}", name);
}
inline std::string model_key(std::string_view name) {
  return fmt::format("actor_rollout_ref.model.{}", name);
}

/// It holds what the steps so far have settled, and refers to its first three members.
struct Job {
  Input& input;
  Settings& settings;
  Draft& draft;
  Release release{};
  /// The keys allow releases back to this one. It is `release` unless only they tell the release.
  Release oldest_release{};
  bool is_megatron = false;
  bool is_veomni = false;
  Trainer trainer = Trainer::synchronous;
  bool resamples = false;
  bool has_critic = false;
  bool has_reference = false;
  bool has_reward_model = false;
  bool has_teacher = false;
  bool recomputes_log_probs = true;
  std::string estimator;
  std::string reward;  ///< This is the prefix of the reward model's keys.
  int lora_rank = 0;
  int trainers = 0;
  int generators = 0;
  int prompts = 0;
  int minibatches = 0;
  int longest = 0;
  int context = 0;
  ModelShape actor, reference, critic, reward_model, teacher;
  Node trainer_mesh, generator_mesh, reward_mesh, teacher_mesh;

  StreamSettings stream_settings() const { return {settings, draft, release, trainer}; }
  void place(std::string_view rpc, const Node& entry) const { draft.section("placement").set(rpc, entry); }
};

/// The trainers' pool comes first, then generation's, the teacher's and the reward model's if they have any.
void add_cluster(Job& job);
void add_workload(Job& job);
void add_passes(Job& job);

}  // namespace sim::verl
