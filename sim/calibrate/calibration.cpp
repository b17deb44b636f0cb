#include "sim/calibrate/calibration.h"

#include "scenarios/format/sections.h"
#include "scenarios/frameworks/common/roles.h"
#include "sim/base/parallel.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"
#include "sim/calibrate/narrowing.h"
#include "sim/simulate.h"

namespace sim {
namespace {

constexpr std::size_t kMostStepsFitted = 16;
constexpr std::size_t kMostStepsChecked = 200;
/// Time outside the RPCs gets no host RPC if it is less than this share of a step.
constexpr double kLeastHostShare = 0.003;

void write_constants(const ConstantValues& values, Node& document) {
  for (const Entry& owner : write_calibration(values).entries) {
    for (const Entry& constant : owner.value.entries)
      set_at(document, {"calibration", owner.key, constant.key}, constant.value);
  }
}

/// `before` are the same observations, of the scenario as it was. Gives their predictions after the fit.
Predictions fit_and_compare(const Scenario& scenario, std::span<const Observation> before,
                            std::span<const Observation> observations, Observed observed,
                            Calibration& calibration) {
  FittedEfficiencies fitted = fit_efficiencies(scenario, observations, observed, available_cores());
  calibration.constants = fitted.constants;
  write_constants(values_of(calibration.constants), calibration.document);
  const Predictions unfitted = predict_each(before, {});
  std::vector<PhaseFit>& fits = calibration.phases;
  for (std::size_t index = 0; index < observations.size(); ++index) {
    const std::vector<double>& old_seconds = unfitted[index];
    const std::vector<double>& new_seconds = fitted.predicted[index];
    for (std::size_t i = 0; i < new_seconds.size(); ++i) {
      const Phase& phase = observations[index].phases[i];
      const auto known =
          std::find_if(fits.begin(), fits.end(), [&](const PhaseFit& one) { return one.name == phase.name; });
      PhaseFit& fit = known != fits.end() ? *known : fits.emplace_back(PhaseFit{phase.name});
      ++fit.count;
      fit.measured += (phase.seconds - fit.measured) / fit.count;
      fit.before += (old_seconds[i] - fit.before) / fit.count;
      fit.after += (new_seconds[i] - fit.after) / fit.count;
    }
  }
  return std::move(fitted.predicted);
}

void check_same_job(const Scenario& scenario, const RunLog& log, std::vector<std::string>& warnings) {
  const Roles roles(scenario);
  if (roles.generate == nullptr || roles.train == nullptr || !scenario.workload.complete())
    throw BadValue("a {} log goes with a scenario that has a workload, and a model that generates and trains",
                   log.framework->title);
  if (is_ahead_only_in_the_log(scenario, log.steps))
    warnings.push_back(
        fmt::format("in the log generation runs ahead of training, so neither it nor the step is fitted; "
                    "give rpcs.{}.stream",
                    roles.generate->name));
  const LoggedStep& step = log.steps.front();
  for (const auto& [rpc, timer] : {std::pair(roles.old_log_prob, step.old_log_prob),
                                   {roles.ref_log_prob, step.ref_log_prob},
                                   {roles.values, step.values}}) {
    if (rpc != nullptr && !timer.seconds && !step.all_scoring.seconds)
      warnings.push_back(fmt::format("the log has no timer for {}; is it of this job?", rpc->name));
    if (rpc == nullptr && timer.seconds.value_or(0) > 0.01 * step.whole_step.seconds.value_or(0))
      warnings.push_back(
          fmt::format("the scenario has no RPC for the log's timer {}; is it of this job?", timer.name));
  }
  // sequences = tokens / (mean prompt + mean response)
  const double each = step.prompts.mean + step.responses.mean;
  const double sequences = each > 0 ? step.tokens / each : 0;
  if (sequences > 0 && std::abs(sequences / static_cast<double>(scenario.workload.sequences()) - 1) > 0.05)
    warnings.push_back(
        fmt::format("the log has {:.0f} sequences a step, and the scenario {}; is it of this job?", sequences,
                    scenario.workload.sequences()));
}

/// Rewards, advantages and the controller's own work become a host RPC that follows generation.
void write_host_time(const Scenario& scenario, std::span<const LoggedStep> steps, Node& document) {
  const Rpc& generate = *Roles(scenario).generate;
  std::vector<double> seconds;
  for (const LoggedStep& step : steps) seconds.push_back(time_outside_rpcs(scenario, step));
  std::sort(seconds.begin(), seconds.end());
  double outside = seconds[seconds.size() / 2];
  const Rpc* own = nullptr;
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.type != RpcType::host) continue;
    if (own != nullptr) outside -= Seconds(rpc.host_time).count();
    if (own == nullptr) own = &rpc;
  }
  if (generate.staleness > 0 || outside <= 0 ||
      outside < kLeastHostShare * steps.front().whole_step.seconds.value_or(0))
    return;
  std::string name = own != nullptr ? own->name : "controller";
  while (own == nullptr && std::any_of(scenario.rpcs.begin(), scenario.rpcs.end(),
                                       [&](const Rpc& rpc) { return rpc.name == name; }))
    name += '_';
  if (own == nullptr) {
    set_at(document, {"rpcs", name},
           Node::map({{"type", Node::text("host")}, {"after", Node::list({Node::text(generate.name)})}}));
    for (const Rpc& rpc : scenario.rpcs) {
      Node after = Node::list();
      for (const int earlier : rpc.after)
        after.items.push_back(
            Node::text(&scenario.rpcs[earlier] == &generate ? name : scenario.rpcs[earlier].name));
      if (std::count(rpc.after.begin(), rpc.after.end(), &generate - scenario.rpcs.data()) > 0)
        set_at(document, {"rpcs", rpc.name, "after"}, after);
    }
  }
  set_at(document, {"rpcs", name, "time"}, Node::text(fmt::format("{:.3f}s", std::max(outside, 0.001))));
}

Result result_of(const Node& document) { return simulate(read_scenario(document)); }

void describe_step(Calibration& calibration) {
  const Result result = result_of(calibration.document);
  calibration.step = result.step;
  calibration.confidence = result.confidence;
}

void narrow_by_steps(const Scenario& scenario, std::span<const LoggedStep> steps, Calibration& calibration) {
  std::vector<double> measured;
  for (const LoggedStep& step : steps) {
    if (step.whole_step.seconds.value_or(0) > 0) measured.push_back(*step.whole_step.seconds);
  }
  if (measured.empty()) {
    calibration.warnings.emplace_back("the log has no timer for a whole step, so the range is not narrowed");
    return;
  }
  write_constants(narrowing_constants(scenario, result_of(calibration.document).step, measured),
                  calibration.document);
}

bool runs_alike(const Scenario& one, const Scenario& other) {
  const auto same_family = [](const Pool& a, const Pool& b) { return a.device.family == b.device.family; };
  return one.framework == other.framework && one.models == other.models &&
         std::ranges::equal(one.cluster.pools, other.cluster.pools, same_family);
}

/// Of the runs with the scenario's framework, models and devices, the one with the nearest step counts.
void narrow_by_runs(const Scenario& scenario, std::span<const Observation> runs, const Predictions& predicted,
                    Calibration& calibration) {
  const double own = result_of(calibration.document).step.count();
  const auto distance = [&](std::size_t run) { return std::abs(std::log(predicted[run].back() / own)); };
  std::optional<std::size_t> nearest;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (runs[run].phases.back().kind != Phase::Kind::step || !runs_alike(runs[run].scenario, scenario))
      continue;
    if (!nearest || distance(run) < distance(*nearest)) nearest = run;
  }
  if (!nearest) return;
  write_constants(narrowing_constants(scenario, Seconds(predicted[*nearest].back()),
                                      std::array{runs[*nearest].phases.back().seconds}),
                  calibration.document);
}

/// While training sets a stream's pace, only a timer of generation itself can tell how fast that is.
void warn_if_generation_is_unseen(const Scenario& scenario, const Observation& means,
                                  Calibration& calibration) {
  const auto tells = [](const Phase& phase) { return phase.kind != Phase::Kind::step; };
  if (Roles(scenario).generate->stream && std::ranges::none_of(means.phases, tells))
    calibration.warnings.emplace_back(
        "the trainer hardly waits and the log does not time generation, so it shows only that generation "
        "keeps up");
}

void check_later_steps(std::span<const Observation> later, Calibration& calibration) {
  const Predictions predicted = predict_each(later, values_of(calibration.constants));
  for (std::size_t step = 0; step < later.size(); ++step) {
    for (std::size_t i = 0; i < predicted[step].size(); ++i) {
      const Phase& phase = later[step].phases[i];
      for (PhaseFit& fit : calibration.phases) {
        if (fit.name == phase.name) fit.later_errors.push_back(predicted[step][i] / phase.seconds - 1);
      }
    }
  }
}

}  // namespace

Calibration calibrate_on_log(const ScenarioFile& file, Node document, const RunLog& log,
                             std::size_t fitted_steps) {
  const std::span<const LoggedStep> steps = log.steps;
  const std::span<const LoggedStep> fitted = steps.first(fitted_steps);
  Calibration calibration{std::move(document)};
  check_same_job(file.scenario, log, calibration.warnings);
  write_logged_workload(file.scenario, fitted, calibration.document, calibration.warnings);
  const std::vector<Observation> before =
      observe_steps(read_scenario(calibration.document).scenario, fitted, kMostStepsFitted);
  write_host_time(file.scenario, fitted, calibration.document);
  const Scenario scenario = read_scenario(calibration.document).scenario;
  fit_and_compare(scenario, before, observe_steps(scenario, fitted, kMostStepsFitted),
                  Observed::steps_of_one_run, calibration);
  calibration.observations = static_cast<int>(std::min(fitted.size(), kMostStepsFitted));
  warn_if_generation_is_unseen(scenario, before.back(), calibration);
  check_later_steps(observe_steps(scenario, steps.subspan(fitted_steps), kMostStepsChecked), calibration);
  if (!is_ahead_only_in_the_log(scenario, steps)) narrow_by_steps(scenario, fitted, calibration);
  describe_step(calibration);
  return calibration;
}

Calibration calibrate_on_cases(const ScenarioFile& file, Node document, std::span<const MeasuredCase> cases) {
  Calibration calibration{std::move(document)};
  std::vector<Observation> observations;
  for (const MeasuredCase& run : cases) {
    if (std::optional<Observation> observation = observe_case(run)) {
      observations.push_back(*std::move(observation));
    } else {
      calibration.warnings.push_back(fmt::format("the case {} has no time to fit", in_quotes(run.id)));
    }
  }
  if (observations.empty()) throw BadValue("--cases: no case has step_s or rpcs_s");
  for (Observation& observation : observations) {
    for (const auto& [owner, values] : file.scenario.calibration)
      observation.scenario.calibration[owner].insert(values.begin(), values.end());
  }
  const Predictions predicted =
      fit_and_compare(file.scenario, observations, observations, Observed::separate_runs, calibration);
  calibration.observations = static_cast<int>(observations.size());
  narrow_by_runs(file.scenario, observations, predicted, calibration);
  describe_step(calibration);
  return calibration;
}

}  // namespace sim
