#include "sim/api/calibrate.h"

#include "sim/base/quantity_text.h"
#include "sim/cli/options.h"
#include "sim/cli/summary.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

/// Returns a quantile of the errors' sizes.
double quantile(std::vector<double> errors, double share) {
  for (double& error : errors) error = std::abs(error);
  std::sort(errors.begin(), errors.end());
  return errors[static_cast<std::size_t>(share * static_cast<double>(errors.size() - 1))];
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
  console.line("\nA step now takes {}", rounded_text(calibration.step));
  print_range(calibration.confidence, console);
}

std::variant<api::LogInput, api::CasesInput> measurements_of(const Arguments& arguments) {
  const std::optional<api::Input> log = input_of(arguments, "log");
  const std::optional<api::Input> cases = input_of(arguments, "cases");
  if (log && !cases) return api::LogInput{*log, arguments.count("until")};
  if (log || !cases) throw BadValue("expected one of --log LOG and --cases FILE");
  if (arguments.has("until")) throw BadValue("--until goes only with --log");
  return api::CasesInput{*cases};
}

api::CalibrateResult calibrated(const Arguments& arguments, const api::Monitor& monitor) {
  if (arguments.operands.empty() && !arguments.has("log"))
    throw BadValue(
        "expected FILE or --log LOG, as in: sim calibrate --log train.log --output calibrated.yaml");
  const std::variant<api::LogInput, api::CasesInput> measured = measurements_of(arguments);
  if (arguments.operands.empty()) {
    return api::calibrate_log({.log = std::get<api::LogInput>(measured),
                               .environment = environment_of(arguments),
                               .overrides = arguments.all("set"),
                               .output = arguments.text("output")},
                              monitor);
  }
  if (arguments.has("env")) throw BadValue("--env goes only with a log that is imported, so without FILE");
  return api::calibrate(
      {.scenario = scenario_of(arguments), .measured = measured, .output = arguments.text("output")},
      monitor);
}

ExitCode calibrate(const Arguments& arguments, const Console& console) {
  const api::CalibrateResult result = calibrated(arguments, monitor_on(console));
  if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    print_calibration(result.calibration, console);
    if (!arguments.has("output")) console.note("--output FILE writes the calibrated scenario");
  }
  return ExitCode::done;
}

}  // namespace

Command calibrate_command() {
  static const std::string log_help = fmt::format("a log of {}; without FILE, the job is imported from it",
                                                  one_of(frameworks_with(&Framework::log_reader)));
  return {"calibrate",
          "[FILE]",
          "fit lengths and efficiencies to your own run",
          "sim calibrate --log train.log --output calibrated.yaml",
          {kSetFlag,
           kJsonFlag,
           {"log", "LOG", log_help},
           {"cases", "FILE", "instead, measured runs as `sim validate` reads them"},
           {"env", "NAME=VALUE", "without FILE, as for `sim import`", true},
           {"until", "STEP", "fit the log up to this step, and check the fit on the rest"},
           {"output", "FILE", "write the calibrated scenario"}},
          calibrate};
}

}  // namespace sim::cli
