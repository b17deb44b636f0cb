#include "sim/api/calibrate.h"

#include "scenarios/writer.h"
#include "sim/api/import.h"
#include "sim/base/document/overrides.h"
#include "sim/base/output_file.h"
#include "sim/plan/result_json.h"
#include "sim/simulate.h"

namespace sim::api {
namespace {

Calibration calibrate_on(const CasesInput& cases, const ScenarioFile& file, const Node& document,
                         const OutputPath& output, const Monitor& /*monitor*/) {
  const std::vector<MeasuredCase> runs = read_measured_cases(cases.input.read_document());
  for (const MeasuredCase& run : runs) protect_files_named_in(run.scenario, output);
  return calibrate_on_cases(file, document, runs);
}

Calibration calibrate_on(const LogInput& written, const ScenarioFile& file, const Node& document,
                         const OutputPath& /*output*/, const Monitor& monitor) {
  const RunLog log = read_log(*file.scenario.framework, written.input.read_console_text());
  const std::int64_t last =
      written.until ? in_range("until", *written.until, 1, 1'000'000'000) : std::numeric_limits<int>::max();
  const std::size_t fitted = std::find_if(log.steps.begin(), log.steps.end(),
                                          [&](const LoggedStep& step) { return step.number > last; }) -
                             log.steps.begin();
  if (fitted == 0)
    throw BadOption("until", fmt::format("the first ordinary step is {}", log.steps.front().number));
  monitor.note(fmt::format("Fitting {} steps; {} that warm up, validate or save a checkpoint are left out",
                           fitted, log.left_out));
  monitor.stop_if_interrupted();
  return calibrate_on_log(file, document, log, fitted);
}

/// Gives an import's assumptions, less those whose value the fit has replaced. Its caveats are in the
/// scenario.
std::vector<std::string> still_assumed(const ImportedJob& job, const Node& calibrated) {
  const Node imported = Input::text(job.yaml).read_document();
  const auto value_at = [](const Node* node, std::string_view path) {
    for (const std::string_view key : split(path, '.')) node = node != nullptr ? node->find(key) : nullptr;
    return node != nullptr ? flow_text(*node) : "";
  };
  std::vector<std::string> lines;
  bool is_assumption = false;
  for (const std::string& line : job.comments) {
    if (!line.starts_with(' ')) is_assumption = line.starts_with("Assumed");
    const std::string_view path = trim(std::string_view(line).substr(0, line.find(':')));
    if (is_assumption && line.starts_with(' ') && value_at(&imported, path) == value_at(&calibrated, path))
      lines.push_back(line);
  }
  if (!lines.empty())
    lines.insert(lines.begin(), "Assumed; give the real values with --set, and calibrate again:");
  return lines;
}

}  // namespace

std::string CalibrateResult::yaml() const {
  std::string text;
  for (const std::string& line : comments) text += fmt::format("# {}\n", line);
  return text + to_yaml(as_written(calibration.document));
}

Node CalibrateResult::json() const {
  Node json = Node::map({{"version", Node::integer(kResultVersion)},
                         {"observations", Node::integer(calibration.observations)},
                         {"step_s", seconds_node(calibration.step)},
                         {"step_range_s", range_node(calibration.confidence)},
                         {"phases", Node::map()},
                         {"constants", Node::list()}});
  for (const PhaseFit& phase : calibration.phases) {
    Node later = Node::list();
    for (const double error : phase.later_errors) later.items.push_back(Node::real(error));
    set_at(json, {"phases", phase.name},
           Node::map({{"measured_s", Node::real(phase.measured)},
                      {"before_s", Node::real(phase.before)},
                      {"after_s", Node::real(phase.after)},
                      {"later_errors", later}}));
  }
  for (const FittedConstant& one : calibration.constants) {
    json.find("constants")
        ->items.push_back(Node::map({{"owner", Node::text(one.owner)},
                                     {"name", Node::text(one.definition->name)},
                                     {"before", Node::real(one.before)},
                                     {"after", Node::real(one.after)}}));
  }
  return json;
}

CalibrateResult calibrate(const CalibrateOptions& options, const Monitor& monitor) {
  const auto& [input, overrides] = options.scenario;
  input.protect_from(options.output);
  std::visit([&](const auto& measured) { measured.input.protect_from(options.output); }, options.measured);
  // The output is the document as the user wrote it, so that is kept beside the scenario that is read from
  // it.
  Node document = input.read_document();
  const ScenarioFile file = read_scenario(document, overrides);
  protect_files_named_in(document, options.output);
  protect_files_named_in(file.document, options.output);
  if (options.output) check_writable(*options.output);
  monitor.warn(file.warnings);
  check_can_simulate(file);
  for (const std::string& assignment : overrides) apply_override(document, assignment);

  CalibrateResult result{std::visit(
      [&](const auto& measured) { return calibrate_on(measured, file, document, options.output, monitor); },
      options.measured)};
  monitor.stop_if_interrupted();
  for (const std::string& warning : result.calibration.warnings) monitor.warn(warning);
  if (options.output) write_whole_file(*options.output, result.yaml());
  return result;
}

CalibrateResult calibrate_log(const CalibrateLogOptions& options, const Monitor& monitor) {
  LogInput log = options.log;
  log.input.protect_from(options.output);
  if (options.output) check_writable(*options.output);
  // The log is read twice, which a pipe does not allow.
  if (std::error_code missing; !std::filesystem::is_regular_file(log.input.name(), missing))
    log.input = Input::text(log.input.read_console_text()->text);
  // The fit reads the scenario again, and reports its warnings then.
  const ImportedJob job = import_job({.framework = options.framework,
                                      .input = log.input,
                                      .environment = options.environment,
                                      .overrides = options.overrides});
  for (const std::filesystem::path& path : job.files) Input::file(path).protect_from(options.output);
  const Input scenario = Input::text(job.yaml);
  protect_files_named_in(scenario.read_document(), options.output);
  CalibrateResult result = calibrate({.scenario = {scenario}, .measured = log}, monitor);
  result.comments = still_assumed(job, result.calibration.document);
  if (!result.comments.empty()) monitor.note(fmt::format("{}", fmt::join(result.comments, "\n")));
  if (options.output) write_whole_file(*options.output, result.yaml());
  return result;
}

}  // namespace sim::api
