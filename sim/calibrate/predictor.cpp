#include "sim/calibrate/predictor.h"

#include "scenarios/copies.h"
#include "sim/base/parallel.h"
#include "sim/base/text.h"
#include "sim/plan/evaluator.h"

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
  return time;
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
  std::vector<double> seconds;
  seconds.reserve(observation_.phases.size());
  for (const Phase& phase : observation_.phases) seconds.push_back(time_of(phase, evaluator).count());
  return seconds;
}

Predictions predict_each(std::span<const Observation> observations, const ConstantValues& constants) {
  Predictions predicted(observations.size());
  parallel_for(static_cast<int>(predicted.size()), available_cores(), [&](int index, int /*thread*/) {
    predicted[index] = Predictor(observations[index]).predict(constants);
  });
  return predicted;
}

}  // namespace sim
