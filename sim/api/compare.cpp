#include "sim/api/compare.h"

#include "analysis/trace/trace_file.h"
#include "scenarios/caveats.h"
#include "scenarios/writer.h"
#include "sim/api/saved_trace.h"
#include "sim/plan/result_json.h"
#include "sim/simulate.h"

namespace sim::api {
namespace {

/// A scenario that has been replayed, or a trace.
struct ComparedRun {
  Node scenario;
  RunFigures figures;
};

ComparedRun read_run(const Input& input, std::span<const std::string> overrides, const Monitor& monitor) {
  std::string bytes = input.read_bytes();
  if (is_hdf5(bytes)) {
    if (!overrides.empty()) monitor.warn("--set has no effect on the trace " + input.name());
    SavedTrace saved = open_trace(input, bytes);
    return {std::move(saved.scenario), std::move(saved.figures)};
  }
  const ScenarioFile file =
      read_scenario(parse_yaml(decode_source(input.name(), std::move(bytes), input.folder())), overrides);
  monitor.warn(file.warnings);
  return {write_scenario(file.scenario), figures_of(file.scenario, simulate(file))};
}

/// Runs share most of their error if they have one framework, the same models and the same kinds of device.
bool share_their_error(const ComparedRun& one, const ComparedRun& other) {
  const std::vector<Difference> differences = differences_among(std::array{&one.scenario, &other.scenario});
  return std::none_of(differences.begin(), differences.end(), [](const Difference& difference) {
    const std::string& path = difference.path;
    return path == "framework" || path == "cluster.device" || path == "cluster.pools" ||
           path.starts_with("models.");
  });
}

void judge_difference(const ComparedRun& first, const ComparedRun& run, ComparedInput& input) {
  const std::optional<Confidence>& a = first.figures.confidence;
  const std::optional<Confidence>& b = run.figures.confidence;
  if (!a || !b || a->low <= Seconds() || b->low <= Seconds()) return;
  double least = std::max(a->least_trusted_difference, b->least_trusted_difference);
  if (!share_their_error(first, run))
    least = std::max(least, least_trusted_between_jobs(a->high / a->low, b->high / b->low));
  input.least_trusted_difference = least;
  input.too_small_to_trust =
      too_close_to_trust(first.figures.step.value_or(0), run.figures.step.value_or(0), least);
}

Node input_json(const ComparedInput& input) {
  const std::optional<double>& least = input.least_trusted_difference;
  return Node::map({{"name", Node::text(input.name)},
                    {"fits", Node::boolean(input.fits)},
                    {"step_range_s", input.confidence ? range_node(*input.confidence) : Node()},
                    {"least_trusted_difference", least ? Node::real(*least) : Node()},
                    {"too_small_to_trust", least ? Node::boolean(input.too_small_to_trust) : Node()}});
}

std::vector<ComparedFigure> whole_run_figures(std::span<const ComparedRun> runs) {
  using enum ComparedFigure::Unit;
  const auto of_each = [&](std::optional<double> RunFigures::*figure) {
    std::vector<std::optional<double>> values;
    for (const ComparedRun& one : runs) values.push_back(one.figures.*figure);
    return values;
  };
  return {{"step_s", "step", seconds, of_each(&RunFigures::step)},
          {"gpu_hours_per_step", "GPU-hours a step", number, of_each(&RunFigures::gpu_hours)},
          {"tokens_per_s_per_gpu", "tokens/s per GPU", number, of_each(&RunFigures::tokens_per_gpu_second)},
          {"peak_bytes", "peak", bytes, of_each(&RunFigures::peak)},
          {"headroom_bytes", "headroom", bytes, of_each(&RunFigures::headroom)}};
}

/// A figure is added only if some run has it.
void add_spending_figures(std::span<const ComparedRun> runs, std::vector<ComparedFigure>& figures) {
  constexpr auto kLabels =
      std::to_array<std::string_view>({"cost of a step", "whole run", "cost of the run"});
  static_assert(kLabels.size() == kSpendingFields.size());
  for (std::size_t field = 0; field < kLabels.size(); ++field) {
    const auto& [name, member] = kSpendingFields[field];
    ComparedFigure figure{
        std::string(name), std::string(kLabels[field]),
        name.ends_with("_s") ? ComparedFigure::Unit::long_seconds : ComparedFigure::Unit::number};
    for (const ComparedRun& one : runs) figure.values.push_back(one.figures.spending.*member);
    if (std::ranges::count(figure.values, std::optional<double>()) < std::ssize(runs))
      figures.push_back(std::move(figure));
  }
}

/// An RPC's time or sync is added once, and only if it is above zero in some run.
void add_rpc_figures(std::span<const ComparedRun> runs, std::vector<ComparedFigure>& figures) {
  using OfRpc = RunFigures::OfRpc;
  const auto add = [&](const std::string& rpc, std::string_view field, std::string label,
                       std::optional<double> OfRpc::*time) {
    ComparedFigure figure{fmt::format("rpcs.{}.{}", rpc, field), std::move(label),
                          ComparedFigure::Unit::seconds};
    for (const ComparedRun& one : runs) {
      const std::vector<OfRpc>& rpcs = one.figures.rpcs;
      const auto found =
          std::find_if(rpcs.begin(), rpcs.end(), [&](const OfRpc& r) { return r.name == rpc; });
      figure.values.push_back(found != rpcs.end() ? (*found).*time : std::nullopt);
    }
    const auto is_the_same = [&](const ComparedFigure& known) { return known.key == figure.key; };
    const auto takes_time = [](const std::optional<double>& value) { return value.value_or(0) != 0; };
    if (std::none_of(figures.begin(), figures.end(), is_the_same) &&
        std::any_of(figure.values.begin(), figure.values.end(), takes_time))
      figures.push_back(std::move(figure));
  };
  for (const ComparedRun& one : runs) {
    for (const OfRpc& rpc : one.figures.rpcs) {
      add(rpc.name, "time_s", rpc.name, &OfRpc::time);
      add(rpc.name, "sync_s", "sync " + rpc.name, &OfRpc::sync);
    }
  }
}

}  // namespace

bool CompareResult::any_fits() const {
  return std::any_of(inputs.begin(), inputs.end(), [](const ComparedInput& input) { return input.fits; });
}

Node CompareResult::json() const {
  Node verdicts = Node::list();
  for (const ComparedInput& input : inputs) verdicts.items.push_back(input_json(input));
  Node by_key = Node::map();
  for (const ComparedFigure& figure : figures) {
    Node& values = by_key.set(figure.key, Node::list());
    for (const std::optional<double>& value : figure.values)
      values.items.push_back(value ? Node::real(*value) : Node());
  }
  Node by_path = Node::map();
  for (const Difference& difference : differences) {
    Node& values = by_path.set(difference.path, Node::list());
    for (const std::optional<std::string>& value : difference.values)
      values.items.push_back(value ? Node::text(*value) : Node());
  }
  return Node::map({{"version", Node::integer(kResultVersion)},
                    {"inputs", std::move(verdicts)},
                    {"figures", std::move(by_key)},
                    {"differences", std::move(by_path)}});
}

CompareResult compare(const CompareOptions& options, const Monitor& monitor) {
  if (options.inputs.size() < 2) throw BadOption("inputs", "expected at least two");
  CompareResult result;
  std::vector<ComparedRun> runs;
  for (const Input& input : options.inputs) {
    monitor.stop_if_interrupted();
    runs.push_back(read_run(input, options.overrides, monitor));
    result.inputs.push_back({input.name(), runs.back().figures.fits, runs.back().figures.confidence});
    for (const std::string& line : caveat_lines(runs.back().figures.caveats))
      monitor.note(fmt::format("Caveat of {}: {}", printable(input.name()), line));
    if (runs.size() > 1) judge_difference(runs.front(), runs.back(), result.inputs.back());
  }
  result.figures = whole_run_figures(runs);
  add_spending_figures(runs, result.figures);
  add_rpc_figures(runs, result.figures);
  std::vector<const Node*> scenarios;
  scenarios.reserve(runs.size());
  for (ComparedRun& one : runs) {
    one.scenario.erase("caveats");  // They are no setting.
    scenarios.push_back(&one.scenario);
  }
  result.differences = differences_among(scenarios);
  return result;
}

}  // namespace sim::api
