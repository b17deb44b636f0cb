#include "scenarios/frameworks/verl/export.h"

#include "scenarios/frameworks/verl/episodes.h"
#include "scenarios/frameworks/verl/export_parts.h"
#include "scenarios/frameworks/verl/keys.h"
#include "scenarios/frameworks/verl/streams.h"
#include "scenarios/frameworks/verl/verl.h"
#include "sim/base/document/source.h"

namespace sim::verl {
namespace {

/// Only the DAPO recipe generates another number of prompts than it trains on.
bool is_dapo_recipe(const PlanToExport& plan) {
  return plan.roles.generate->workload.prompts != plan.roles.train->workload.prompts;
}

/// Before 0.8 only a config of its own chooses Megatron.
std::string entry_point(const PlanToExport& plan) {
  const auto with_config = [&](std::string_view program, std::string_view config) {
    const bool names_it =
        plan.is_megatron && (plan.release < kUnifiedWorkers || plan.trainer == Trainer::fully_async);
    return names_it ? fmt::format("{} --config-name={}_megatron_trainer", program, config)
                    : std::string(program);
  };
  const std::string folder = plan.release < kFullyAsyncAborts ? "recipe" : "verl.experimental";
  if (plan.trainer == Trainer::one_step_off)
    return with_config(folder + ".one_step_off_policy.main_ppo", "one_step_off_ppo");
  if (plan.trainer == Trainer::fully_async)
    return with_config(folder + ".fully_async_policy.fully_async_main", "fully_async_ppo");
  return is_dapo_recipe(plan) ? with_config("recipe.dapo.main_dapo", "dapo")
                              : with_config("verl.trainer.main_ppo", "ppo");
}

/// Pools such as 12 and 4 devices each take a part of every node, as in one_step_off_policy/shell/.
bool spreads_its_pools(const PlanToExport& plan) {
  return std::ranges::any_of(plan.scenario.rpcs, [&](const Rpc& rpc) {
    return rpc.placement && !is_a_pool(plan.scenario.cluster, rpc.placement->mesh);
  });
}

void add_job(const PlanToExport& plan) {
  plan.out.add("algorithm.", "adv_estimator",
               plan.roles.train_critic != nullptr
                   ? "gae"
                   : (plan.roles.generate_baseline != nullptr ? "remax" : "grpo"));
  if (plan.is_split || plan.roles.old_log_prob == nullptr)
    plan.out.add("algorithm.", "rollout_correction.bypass_mode", plan.roles.old_log_prob == nullptr);
  // Only the older trainer generates the baseline.
  if (plan.roles.generate_baseline != nullptr && plan.trainer == Trainer::synchronous &&
      plan.release >= kV1Trainer)
    plan.out.add("trainer.", "use_v1", false);
  if (spreads_its_pools(plan))
    plan.out.warnings.emplace_back(
        "verl gives each pool a part of every node, so its devices are linked otherwise than the plan's");
  add_pool(plan, "trainer.", plan.actor.mesh);
  if (plan.trainer == Trainer::separate_async) {
    add_pool(plan, kRollout, plan.roles.generate->placement->mesh);
  } else if (plan.is_split) {
    add_pool(plan, "rollout.", plan.roles.generate->placement->mesh);
    plan.out.add("actor_rollout_ref.", "hybrid_engine", false);
  }
}

void add_prompts(const PlanToExport& plan) {
  const Workload& generated = plan.roles.generate->workload;
  const bool is_filtered = generated.filtered > 0;
  // The fully asynchronous trainer insists on a batch size of 0.
  plan.out.add("data.", "train_batch_size",
               plan.trainer == Trainer::fully_async ? 0 : plan.roles.train->workload.prompts);
  if (is_dapo_recipe(plan)) plan.out.add("data.", "gen_batch_size", generated.prompts);
  if (!is_dapo_recipe(plan) && !is_filtered) return;
  plan.out.add("algorithm.", "filter_groups.enable", true);
  plan.out.warnings.emplace_back(
      "verl filters groups by a reward; name it in algorithm.filter_groups.metric");
}

void add_lengths(const PlanToExport& plan) {
  const Workload& workload = plan.roles.generate->workload;
  plan.out.add("data.", "max_prompt_length", std::max(1, workload.prompt_length.value().max));
  plan.out.add("data.", "max_response_length", workload.flattened().response_length.value().max);
  plan.out.add(kRollout, "n", workload.samples_per_prompt);
  add_episodes(workload, plan.out);
}

}  // namespace

void add_pool(const PlanToExport& plan, std::string_view prefix, const Mesh& mesh) {
  const int node = plan.scenario.cluster.pool_of(mesh.first_device()).devices_per_node;
  const int nodes = spreads_its_pools(plan) ? plan.scenario.cluster.nodes() : std::max(1, mesh.size() / node);
  if (mesh.size() % nodes != 0)
    throw BadValue("a pool has as many devices on each of its nodes, and {} cannot be spread so",
                   mesh.to_string());
  plan.out.add(prefix, "nnodes", nodes);
  plan.out.add(prefix, "n_gpus_per_node", mesh.size() / nodes);
}

Trainer trainer_of(const Scenario& scenario, const Roles& roles, std::optional<Trainer> preferred) {
  const Rpc& generate = *roles.generate;
  const bool is_split = generate.placement->mesh != roles.train->placement->mesh;
  if (!generate.stream) return is_split ? Trainer::one_step_off : Trainer::synchronous;
  const StreamToLaunch job{scenario.software, *generate.stream, generate.workload, !is_split,
                           has_critic(scenario)};
  return preferred == Trainer::fully_async && can_run_fully_async(job) ? Trainer::fully_async
                                                                       : trainer_for(job);
}

std::string add_overrides_for(Trainer trainer, const Scenario& scenario, const Roles& roles, Overrides& out) {
  const PlanToExport plan{scenario, roles, out, trainer};
  if (plan.is_megatron && plan.release >= kUnifiedWorkers) out.add("", "model_engine", "megatron");
  // The strategy says again what the config's name says, for a list of these overrides alone.
  if (plan.is_megatron && plan.release < kUnifiedWorkers) out.add(kActor, "strategy", "megatron");
  if (pass_behaviour_of(scenario, *roles.train).expandable_segments &&
      !expands_segments_itself(plan.release, !plan.is_split))
    out.environment.emplace_back(kExpandableSegments);
  add_job(plan);
  add_prompts(plan);
  add_lengths(plan);
  if (runs_a_stream(trainer)) add_stream(roles, plan.release, trainer, out);
  add_generation(plan);
  add_actor(plan);
  if (roles.ref_log_prob != nullptr) add_reference(plan, *roles.ref_log_prob);
  if (roles.train_critic != nullptr) add_critic(plan, *roles.train_critic);
  if (roles.reward != nullptr) add_reward_model(plan, *roles.reward);
  return "python3 -m " + entry_point(plan);
}

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out) {
  std::string command = add_overrides_for(trainer_of(scenario, roles), scenario, roles, out);
  const KnownConfig config{name_of(roles.train->placement->backend), scenario.software.framework};
  const auto is_lacking = [&](const std::string& word) {
    return !word.starts_with('+') && !word.starts_with("model_engine=") && !config.has(key_of_override(word));
  };
  std::erase_if(out.words, [&](const std::string& word) {
    return is_lacking(word) && mentions(word, {"_parallel_size=1$", "_offload=False$"});
  });
  std::vector<std::string> lacking;
  for (const std::string& word : out.words) {
    if (is_lacking(word)) lacking.emplace_back(key_of_override(word));
  }
  if (!lacking.empty())
    out.warnings.push_back(fmt::format("verl {} lacks these keys, so Hydra would refuse them: {}",
                                       release_text(config.release), fmt::join(lacking, " ")));
  return command;
}

Imported read_back(const Overrides& written, const ImportOptions& options) {
  std::string command;
  for (const std::string& variable : written.environment) command += variable + ' ';
  command += "verl.trainer.main_ppo";
  for (const std::string& word : written.words) command += ' ' + shell_word(word);
  Input input = read_any_form(decode_source("the export", command), options);
  input.is_of_export = true;
  return import_input(std::move(input), options);
}

}  // namespace sim::verl
