#include "scenarios/writer.h"
#include "sim/base/document/overrides.h"
#include "sim/base/output_file.h"
#include "sim/base/quantity_text.h"
#include "sim/calibrate/calibration.h"
#include "sim/cli/files.h"
#include "sim/cli/text_table.h"
#include "sim/plan/replay.h"
#include "sim/plan/result_json.h"

namespace sim::cli {
namespace {

/// Of the sizes of the errors.
double quantile(std::vector<double> errors, double share) {
  for (double& error : errors) error = std::abs(error);
  std::sort(errors.begin(), errors.end());
  return errors[static_cast<std::size_t>(share * static_cast<double>(errors.size() - 1))];
}

Node calibration_json(const Calibration& calibration) {
  Node json = Node::map({{"version", Node::integer(kResultVersion)},
                         {"observations", Node::integer(calibration.observations)},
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

void print_later_errors(const Calibration& calibration, const Console& console) {
  TextTable table({"phase", ">steps", ">median", ">90th percentile"});
  const auto share = [](const PhaseFit& phase, double rank) {
    return fmt::format("{:.1f}%", 100 * quantile(phase.later_errors, rank));
  };
  bool has_any = false;
  for (const PhaseFit& phase : calibration.phases) {
    if (phase.later_errors.empty()) continue;
    table.add({phase.name, std::to_string(phase.later_errors.size()), share(phase, 0.5), share(phase, 0.9)});
    has_any = true;
  }
  if (!has_any) return;
  console.line("\nErrors on the later steps, each given its lengths:");
  table.print(console);
}

void print_calibration(const Calibration& calibration, const Console& console) {
  TextTable phases({"phase", ">measured", ">before", ">", ">after", ">"});
  for (const PhaseFit& phase : calibration.phases) {
    const auto error = [&](double predicted) {
      return fmt::format("{:+.1f}%", 100 * (predicted / phase.measured - 1));
    };
    phases.add({phase.name, rounded_text(Seconds(phase.measured)), rounded_text(Seconds(phase.before)),
                error(phase.before), rounded_text(Seconds(phase.after)), error(phase.after)});
  }
  phases.print(console);
  console.line("");
  TextTable constants({"constant", "of", ">before", ">after", " "});
  for (const FittedConstant& one : calibration.constants) {
    const auto text = [&](double value) {
      return one.definition->unit == ConstantUnit::time ? rounded_text(Seconds(value))
                                                        : fmt::format("{:g}", value);
    };
    const bool is_at_limit = one.after == one.definition->low || one.after == one.definition->high;
    constants.add({one.definition->name, one.owner, text(one.before), text(one.after),
                   is_at_limit ? "at its physical limit: check the scenario" : ""});
  }
  calibration.constants.empty() ? console.line("No constant changes") : constants.print(console);
  print_later_errors(calibration, console);
}

Calibration calibrate_on_flags(const ScenarioFile& file, const Node& document, const Arguments& arguments,
                               const Console& console) {
  if (const std::optional<std::string> cases = arguments.text("cases"))
    return calibrate_on_cases(file, document, read_measured_cases(parse_yaml(read_input(*cases))));
  const RunLog log = read_log(*file.scenario.framework, read_console_text(arguments.text("log").value()));
  const std::int64_t last =
      arguments.count("until", 1, 1'000'000'000).value_or(std::numeric_limits<int>::max());
  const std::size_t fitted = std::find_if(log.steps.begin(), log.steps.end(),
                                          [&](const LoggedStep& step) { return step.number > last; }) -
                             log.steps.begin();
  if (fitted == 0) throw BadValue("--until: the first ordinary step is {}", log.steps.front().number);
  console.note(fmt::format("Fitting {} steps; {} that warm up, validate or save a checkpoint are left out",
                           fitted, log.left_out));
  return calibrate_on_log(file, document, log, fitted);
}

ExitCode calibrate(const Arguments& arguments, const Console& console) {
  if (arguments.has("log") == arguments.has("cases"))
    throw BadValue("expected one of --log LOG and --cases FILE");
  if (arguments.has("until") && !arguments.has("log")) throw BadValue("--until goes only with --log");
  const std::optional<std::string> output = output_path(arguments);
  Node document = parse_yaml(read_input(arguments.operands.front()));
  const ScenarioFile file = read_scenario(document, arguments.all("set"));
  refuse_overwriting_files_of(file.document, arguments);
  for (const Diagnostic& warning : file.warnings) console.note(warning.render());
  const Replay finds_cycles(file);
  for (const std::string& assignment : arguments.all("set")) apply_override(document, assignment);

  const Calibration calibration = calibrate_on_flags(file, document, arguments, console);
  for (const std::string& warning : calibration.warnings) console.note("warning: " + printable(warning));
  if (output) write_whole_file(*output, to_yaml(as_written(calibration.document)));
  if (arguments.has("json")) {
    console.write(to_json(calibration_json(calibration)));
  } else {
    print_calibration(calibration, console);
    if (!output) console.note("--output FILE writes the calibrated scenario");
  }
  return ExitCode::done;
}

}  // namespace

Command calibrate_command() {
  static const std::string log_help = one_of(frameworks_with(&Framework::log_reader)) + "'s console output";
  return {"calibrate",
          "FILE",
          "fit lengths and efficiencies to your own run",
          "sim calibrate job.yaml --log train.log --output calibrated.yaml",
          {kSetFlag,
           kJsonFlag,
           {"log", "LOG", log_help},
           {"cases", "FILE", "instead, measured runs as `sim validate` reads them"},
           {"until", "STEP", "fit the log up to this step, and check the fit on the rest"},
           {"output", "FILE", "write the calibrated scenario"}},
          calibrate};
}

}  // namespace sim::cli
