// The parts of an export that have files of their own.
#pragma once

#include "scenarios/frameworks/common/export.h"
#include "scenarios/frameworks/verl/trainers.h"

namespace sim::verl {

inline constexpr std::string_view kActor = "actor_rollout_ref.actor.";
inline constexpr std::string_view kModel = "actor_rollout_ref.model.";
inline constexpr std::string_view kReference = "actor_rollout_ref.ref.";
inline constexpr std::string_view kRollout = "actor_rollout_ref.rollout.";

/// It refers to its parts.
struct PlanToExport {
  const Scenario& scenario;
  const Roles& roles;
  Overrides& out;
  Trainer trainer;
  Release release = scenario.software.framework;
  const Execution& actor = *roles.train->placement;
  Constants constants = constants_under(scenario, *roles.train);  ///< Some stand for settings.
  bool is_megatron = actor.backend == Backend::megatron;
  bool is_split = generates_apart(trainer);
};

void add_pool(const PlanToExport& plan, std::string_view prefix, const Mesh& mesh);

void add_generation(const PlanToExport& plan);
void add_reward_model(const PlanToExport& plan, const Rpc& rpc);

void add_actor(const PlanToExport& plan);
void add_reference(const PlanToExport& plan, const Rpc& rpc);
void add_critic(const PlanToExport& plan, const Rpc& rpc);
void add_reward_worker(const PlanToExport& plan, const Rpc& rpc);

}  // namespace sim::verl
