#include "sim/calibrate/observation.h"

#include "scenarios/frameworks/common/roles.h"
#include "sim/base/text.h"
#include "sim/plan/replay.h"

namespace sim {
namespace {

double rounded_to(double value, double unit) { return std::round(value / unit) / (1 / unit); }

}  // namespace

std::optional<Lengths> logged_lengths(std::span<const LoggedStep> steps, LoggedLengths LoggedStep::*which,
                                      int cap, const LengthGroups& groups) {
  const int sequences = groups.count();
  double mean = 0;
  double usual_longest = 0;
  double cut_off = 0;
  Lengths lengths{.max = cap};
  for (const LoggedStep& step : steps) {
    const LoggedLengths& logged = step.*which;
    const double longest = logged.longest.value_or(cap);
    if (logged.mean < 1 || longest < logged.mean || longest > kLongestLength) return std::nullopt;
    const double weight = 1.0 / static_cast<double>(steps.size());
    mean += weight * logged.mean;
    usual_longest += weight * longest;
    // A log rounds the share, but at least the longest sequence has reached the cap.
    if (longest >= cap)
      cut_off += weight * std::max(logged.share_at_longest, 1.0 / static_cast<double>(sequences));
    lengths.max = std::max(lengths.max, static_cast<int>(longest));
  }
  lengths.mean = std::min<double>(rounded_to(mean, 0.1), lengths.max);
  if (lengths.is_fixed()) return Lengths::fixed(lengths.max);
  if (cut_off * static_cast<double>(sequences) > 0.5) {
    lengths.at_max = std::min(std::max(rounded_to(cut_off, 1e-6), 1e-6), 0.99 * lengths.mean / lengths.max);
  } else {
    lengths.spread = rounded_to(spread_for_longest(lengths, groups, usual_longest), 0.001);
  }
  return lengths;
}

Observation observe_step(const Scenario& scenario, const LoggedStep& step) {
  Observation observation{scenario};
  for (Rpc& rpc : observation.scenario.rpcs) {
    Workload& workload = rpc.workload;
    if (!workload.complete()) continue;
    const auto adopt = [&](std::optional<Lengths>& lengths, LoggedLengths LoggedStep::*which,
                           const LengthGroups& groups) {
      if (const auto logged = logged_lengths({&step, 1}, which, lengths->max, groups)) lengths = logged;
    };
    adopt(workload.prompt_length, &LoggedStep::prompts, LengthGroups::of_prompts(workload));
    adopt(workload.response_length, &LoggedStep::responses, LengthGroups::of_responses(workload));
  }
  const Roles roles(scenario);
  const auto add = [&](const Rpc* rpc, const Timer& timer, Phase::Kind kind = Phase::Kind::rpc) {
    if (rpc == nullptr || timer.seconds.value_or(0) <= 0) return;
    const std::string name = kind == Phase::Kind::sync
                                 ? "sync " + rpc->name
                                 : rpc->name + (kind == Phase::Kind::rpc ? "" : " with its sync");
    observation.phases.push_back({name, kind, static_cast<int>(rpc - scenario.rpcs.data()), *timer.seconds});
  };
  if (roles.generate != nullptr && roles.generate->staleness > 0) {
    add(roles.generate, step.generate_in_background);
  } else {
    add(roles.generate, step.wait_for_batch,
        step.sync.seconds ? Phase::Kind::rpc : Phase::Kind::rpc_with_sync);
  }
  add(roles.generate, step.sync, Phase::Kind::sync);
  add(roles.generate_baseline, step.generate_baseline);
  add(roles.reward, step.reward);
  add(roles.old_log_prob, step.old_log_prob);
  add(roles.ref_log_prob, step.ref_log_prob);
  add(roles.values, step.values);
  add(roles.train_critic, step.train_critic);
  add(roles.train, step.train);
  if (step.whole_step.seconds.value_or(0) > 0)
    observation.phases.push_back({"step", Phase::Kind::step, 0, *step.whole_step.seconds});
  return observation;
}

double time_outside_rpcs(const Observation& observation) {
  double seconds = 0;
  for (const Phase& phase : observation.phases)
    seconds += phase.kind == Phase::Kind::step ? phase.seconds : -phase.seconds;
  return std::max(0.0, seconds);
}

std::optional<Observation> observe_case(const MeasuredCase& run) {
  const Measurement& measured = run.measured;
  if (!measured.fits || !measured.refused.empty()) return std::nullopt;
  const ScenarioFile file = read_scenario(run.scenario);
  refuse_episodes(file, "a calibration");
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
