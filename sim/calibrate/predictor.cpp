#include "sim/calibrate/predictor.h"

#include "scenarios/copies.h"
#include "sim/base/parallel.h"
#include "sim/base/text.h"
#include "sim/plan/evaluator.h"
#include "sim/simulate.h"

namespace sim {
namespace {

Seconds time_of(const Phase& phase, Evaluator& evaluator) {
  if (phase.kind == Phase::Kind::step)
    return evaluator.step_time(evaluator.makespan(evaluator.scenario().iterations));
  const std::vector<StepTask>& tasks = evaluator.step().tasks;
  Duration time{};
  for (int task = 0; task < std::ssize(tasks); ++task) {
    const Phase::Kind without_it = tasks[task].is_sync() ? Phase::Kind::rpc : Phase::Kind::sync;
    if (tasks[task].rpc == phase.rpc && phase.kind != without_it) time += evaluator.duration(task);
  }
  return phase.repeats * time;
}

Seconds time_of(const Phase& phase, const Result& result) {
  const RpcResult& rpc = result.rpcs[phase.rpc];
  switch (phase.kind) {
    case Phase::Kind::step: return result.step;
    case Phase::Kind::rpc: return rpc.time;
    case Phase::Kind::rpc_with_sync: return rpc.time + rpc.sync;
    case Phase::Kind::sync: return rpc.sync;
    case Phase::Kind::wait: break;
  }
  return result.stream->trainer_wait;
}

/// The RPCs of one timer follow each other where they share devices, and otherwise run side by side.
template <class Run>
Seconds joint_time_of(const Phase& phase, const Scenario& scenario, Run& run) {
  if (phase.more_rpcs.empty()) return time_of(phase, run);
  std::vector<int> rpcs = phase.more_rpcs;
  rpcs.push_back(phase.rpc);
  Seconds longest{};
  for (const int rpc : rpcs) {
    Seconds in_turn{};
    for (const int other : rpcs) {
      if (scenario.rpcs[rpc].placement->mesh.overlaps(scenario.rpcs[other].placement->mesh))
        in_turn += time_of({.kind = phase.kind, .rpc = other, .repeats = phase.repeats}, run);
    }
    longest = std::max(longest, in_turn);
  }
  return longest;
}

template <class Run>
std::vector<double> times_of(const Observation& observation, Run&& run) {
  std::vector<double> seconds;
  seconds.reserve(observation.phases.size());
  for (const Phase& phase : observation.phases)
    seconds.push_back(joint_time_of(phase, observation.scenario, run).count());
  return seconds;
}

bool times_generation(const Observation& observation) {
  return std::ranges::any_of(observation.phases, [&](const Phase& phase) {
    return phase.kind == Phase::Kind::step ||
           (phase.kind != Phase::Kind::sync &&
            observation.scenario.rpcs[phase.rpc].type == RpcType::generate);
  });
}

}  // namespace

Predictor::Predictor(const Observation& observation)
    : observation_(observation),
      costing_(observation.scenario),
      costed_(observation.scenario.rpcs.size()),
      plan_(costed_.size()) {}

std::vector<double> Predictor::predict(const ConstantValues& constants, Generation generation) {
  const Scenario& scenario = observation_.scenario;
  ConstantValues all = constants;
  for (const auto& [owner, values] : scenario.calibration) all[owner].insert(values.begin(), values.end());
  if (std::ranges::any_of(scenario.rpcs, [](const Rpc& rpc) { return rpc.stream.has_value(); })) {
    ScenarioFile file{.scenario = scenario};
    file.scenario.calibration = all;
    return times_of(observation_, simulate(file));
  }
  if (!times_generation(observation_)) generation = Generation::as_last_time;
  costing_.recalibrate(all);
  const std::vector<const Execution*> executions = placements_of(scenario);
  for (int rpc = 0; rpc < std::ssize(executions); ++rpc) {
    const bool is_kept = generation == Generation::as_last_time &&
                         scenario.rpcs[rpc].type == RpcType::generate && plan_[rpc].costed != nullptr;
    if (executions[rpc] == nullptr || is_kept) continue;
    costed_[rpc] = costing_.costed(rpc, *executions[rpc]);
    plan_[rpc] = {&costed_[rpc], executions[rpc]->mesh.first_device(), executions[rpc]->offload};
  }
  Evaluator evaluator(scenario, costing_);
  if (evaluator.load(plan_) != Flaw::none)
    throw BadValue("a measured run cannot be replayed; try it with `sim run`");
  return times_of(observation_, evaluator);
}

Predictions predict_each(std::span<const Observation> observations, const ConstantValues& constants) {
  Predictions predicted(observations.size());
  parallel_for(static_cast<int>(predicted.size()), available_cores(), [&](int index, int /*thread*/) {
    predicted[index] = Predictor(observations[index]).predict(constants);
  });
  return predicted;
}

}  // namespace sim
