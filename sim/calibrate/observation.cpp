#include "sim/calibrate/observation.h"

#include "scenarios/frameworks/common/roles.h"
#include "sim/base/statistics.h"
#include "sim/base/text.h"
#include "sim/plan/replay.h"

namespace sim {
namespace {

/// A trainer that waits for less than this share of its steps sets the pace itself.
constexpr double kLeastWaitShare = 0.05;

/// Pairs each RPC that the trainer times with its timer. The RPC may be null.
std::array<std::pair<const Rpc*, Timer>, 7> timed_rpcs(const Roles& roles, const LoggedStep& step) {
  return {{{roles.generate_baseline, step.generate_baseline},
           {roles.reward, step.reward},
           {roles.old_log_prob, step.old_log_prob},
           {roles.ref_log_prob, step.ref_log_prob},
           {roles.values, step.values},
           {roles.train_critic, step.train_critic},
           {roles.train, step.train}}};
}

/// Adds nothing without an RPC, or without a time. `rpc` is one of `scenario`.
void add_phase(const Scenario& scenario, const Rpc* rpc, Phase::Kind kind, std::optional<double> seconds,
               Observation& observation, int repeats = 1) {
  if (rpc == nullptr || seconds.value_or(0) <= 0) return;
  std::string name = rpc->name;
  if (kind == Phase::Kind::step) name = "step";
  if (kind == Phase::Kind::rpc_with_sync) name += " with its sync";
  if (kind == Phase::Kind::sync) name = "sync " + name;
  if (kind == Phase::Kind::wait) name = "wait for groups";
  observation.phases.push_back({name, kind, static_cast<int>(rpc - scenario.rpcs.data()), *seconds, repeats});
}

/// Adds one phase for those of `rpcs` that are not null.
void add_joint_phase(const Scenario& scenario, std::vector<const Rpc*> rpcs, const Timer& timer,
                     Observation& observation, int repeats) {
  std::erase(rpcs, nullptr);
  if (rpcs.empty() || timer.seconds.value_or(0) <= 0) return;
  add_phase(scenario, rpcs.front(), Phase::Kind::rpc, timer.seconds, observation, repeats);
  Phase& phase = observation.phases.back();
  for (const Rpc* rpc : std::span(rpcs).subspan(1)) {
    phase.name += " + " + rpc->name;
    phase.more_rpcs.push_back(static_cast<int>(rpc - scenario.rpcs.data()));
  }
}

/// Only on-policy is the trainer's wait the time of generation.
void add_generation(const Scenario& scenario, const LoggedStep& step, Observation& observation) {
  const Rpc* generate = Roles(scenario).generate;
  if (generate->stream || generate->staleness > 0) {
    add_phase(scenario, generate, Phase::Kind::rpc, step.generate_in_background.seconds, observation);
  } else {
    add_phase(scenario, generate, step.sync.seconds ? Phase::Kind::rpc : Phase::Kind::rpc_with_sync,
              step.wait_for_batch.seconds, observation);
  }
}

/// Gives the scenario as a batch job of one turn, with the step's lengths. Each pass works on one fetch.
Scenario at_lengths_of(const LoggedStep& step, Scenario scenario, int fetches) {
  for (Rpc& rpc : scenario.rpcs) {
    Workload& workload = rpc.workload;
    if (!workload.complete()) continue;
    const auto adopt = [&](std::optional<Lengths>& lengths, LoggedLengths LoggedStep::*which,
                           const LengthGroups& groups) {
      if (const auto logged = logged_lengths({&step, 1}, which, lengths->max, groups)) lengths = logged;
    };
    workload = workload.flattened();
    adopt(workload.prompt_length, &LoggedStep::prompts, LengthGroups::of_prompts(workload));
    adopt(workload.response_length, &LoggedStep::responses, LengthGroups::of_responses(workload));
    if (rpc.type == RpcType::generate && workload.filtered == 0)
      workload.rounds = logged_rounds({&step, 1}).value_or(workload.rounds);
    if (rpc.placement && !rpc.placement->cost) workload = workload.one_part_of(fetches);
    workload.turns = Lengths::fixed(1);
    workload.filtered = 0;
    rpc.stream.reset();
  }
  return scenario;
}

/// `is_whole` says whether generation and the step's own time are observed too.
Observation observe_step(const Scenario& scenario, const LoggedStep& step, bool is_whole) {
  const Roles roles(scenario);
  const Stream stream = roles.generate->stream.value_or(Stream());
  Observation observation{at_lengths_of(step, scenario, stream.fetches)};
  if (is_whole) add_generation(scenario, step, observation);
  // The timer of a sync that drains the engines also covers the wait for them.
  if (stream.at_sync != AtSync::drain || stream.ahead == 0)
    add_phase(scenario, roles.generate, Phase::Kind::sync, step.sync.seconds, observation);
  for (const auto& [rpc, timer] : timed_rpcs(roles, step)) {
    // A model that scores a stream on an engine does so as each response ends, outside the trainer's timer.
    if (rpc == nullptr || (roles.generate->stream && is_engine(rpc->placement->backend))) continue;
    add_phase(scenario, rpc, Phase::Kind::rpc, timer.seconds, observation,
              rpc->placement->cost ? 1 : stream.fetches);
  }
  add_joint_phase(scenario, {roles.old_log_prob, roles.ref_log_prob, roles.reward, roles.values},
                  step.all_scoring, observation, stream.fetches);
  add_joint_phase(scenario, {roles.train, roles.train_critic}, step.all_training, observation,
                  stream.fetches);
  if (is_whole) add_phase(scenario, roles.generate, Phase::Kind::step, step.whole_step.seconds, observation);
  return observation;
}

/// The scenario has the lengths of these steps together.
Observation observe_means(const Scenario& scenario, std::span<const LoggedStep> steps) {
  LoggedStep mean;
  for (const auto timer : {&LoggedStep::whole_step, &LoggedStep::wait_for_batch,
                           &LoggedStep::generate_in_background, &LoggedStep::sync}) {
    std::vector<double> seconds;
    for (const LoggedStep& step : steps) {
      if ((step.*timer).seconds) seconds.push_back(*(step.*timer).seconds);
    }
    if (!seconds.empty()) std::invoke(timer, mean).seconds = mean_of(seconds);
  }
  const Rpc* generate = Roles(scenario).generate;
  Observation observation{scenario};
  add_generation(scenario, mean, observation);
  if (generate->stream && mean.wait_for_batch.seconds > kLeastWaitShare * mean.whole_step.seconds.value_or(0))
    add_phase(scenario, generate, Phase::Kind::wait, mean.wait_for_batch.seconds, observation);
  add_phase(scenario, generate, Phase::Kind::step, mean.whole_step.seconds, observation);
  return observation;
}

}  // namespace

std::vector<Observation> observe_steps(const Scenario& scenario, std::span<const LoggedStep> steps,
                                       std::size_t most) {
  const bool is_same_pipeline = !is_ahead_only_in_the_log(scenario, steps);
  const bool runs_episodes = Roles(scenario).generate->runs_episodes();
  const std::size_t count = std::min(most, steps.size());
  std::vector<Observation> observations;
  for (std::size_t i = 0; i < count; ++i)
    observations.push_back(
        observe_step(scenario, steps[i * steps.size() / count], is_same_pipeline && !runs_episodes));
  if (is_same_pipeline && runs_episodes && !steps.empty())
    observations.push_back(observe_means(scenario, steps));
  return observations;
}

double time_outside_rpcs(const Scenario& scenario, const LoggedStep& step) {
  // A log that times only whole steps does not tell what lies outside their RPCs.
  if (!step.wait_for_batch.seconds && !step.train.seconds) return 0;
  const auto seconds_of = [](const Timer& timer) { return std::max(0.0, timer.seconds.value_or(0)); };
  double seconds = seconds_of(step.whole_step) - seconds_of(step.wait_for_batch) - seconds_of(step.sync);
  for (const auto& [rpc, timer] : timed_rpcs(Roles(scenario), step))
    seconds -= rpc != nullptr ? seconds_of(timer) : 0;
  return std::max(0.0, seconds - seconds_of(step.all_scoring) - seconds_of(step.all_training));
}

bool is_ahead_only_in_the_log(const Scenario& scenario, std::span<const LoggedStep> steps) {
  const Rpc& generate = *Roles(scenario).generate;
  return !generate.stream && generate.staleness == 0 &&
         std::ranges::any_of(steps, &LoggedStep::is_off_policy);
}

std::optional<Observation> observe_case(const MeasuredCase& run) {
  const Measurement& measured = run.measured;
  if (!measured.fits || !measured.refused.empty()) return std::nullopt;
  const ScenarioFile file = read_scenario(run.scenario);
  const Replay finds_cycles(file);
  Observation observation{file.scenario};
  for (const auto& [name, seconds] : measured.rpc_seconds) {
    const bool with_sync = std::count(measured.with_sync.begin(), measured.with_sync.end(), name) > 0;
    observation.phases.push_back({name + (with_sync ? " with its sync" : ""),
                                  with_sync ? Phase::Kind::rpc_with_sync : Phase::Kind::rpc,
                                  rpc_named(name, file.scenario, run), seconds});
  }
  if (measured.step_seconds && !measured.order_only)
    observation.phases.push_back({"step", Phase::Kind::step, 0, *measured.step_seconds});
  return observation.phases.empty() ? std::nullopt : std::optional(std::move(observation));
}

}  // namespace sim
