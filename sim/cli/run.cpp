#include "analysis/trace/trace_file.h"
#include "sim/base/quantity_text.h"
#include "sim/cli/files.h"
#include "sim/cli/summary.h"
#include "sim/fit/advice.h"
#include "sim/plan/replay.h"
#include "sim/plan/result_json.h"
#include "sim/plan/tracing.h"

namespace sim::cli {
namespace {

std::optional<std::string> trace_path(const Arguments& arguments) {
  if (arguments.has("no-trace")) {
    if (arguments.has("trace")) throw BadValue("--trace and --no-trace exclude each other; keep one");
    return std::nullopt;
  }
  std::string path = arguments.text("trace").value_or(stem_of(arguments.operands.front()) + ".h5");
  refuse_overwriting_input(arguments, path);
  return path;
}

void print_hint(const ScenarioFile& file, const Costing& costing, const Console& console) {
  const std::optional<Change> fix = quickest_fix(file, costing);
  if (!fix) {
    console.line("No quick change makes it fit; `sim fit` looks further");
    return;
  }
  console.line("{} {} (a step of {}; `sim fit` has more)", console.styled(Tone::strong, "To make it fit:"),
               printable(fix->flags()), rounded_text(fix->step));
}

ExitCode run(const Arguments& arguments, const Console& console) {
  const std::optional<std::string> path = trace_path(arguments);
  const ScenarioFile file = load_scenario(arguments, console);
  Replay replay(file);
  Evaluator& evaluator = replay.evaluator();
  if (path) {
    if (const std::int64_t rows = count_trace_rows(evaluator); rows > kMostTraceRows) {
      throw file.error_at(
          {"workload", "iterations"},
          fmt::format(
              "the trace would have {} rows, and the limit is {}; use fewer iterations, or --no-trace",
              with_separators(rows), with_separators(kMostTraceRows)));
    }
  }
  const Result result = evaluate(evaluator);
  if (path) write_trace(record_trace(evaluator, result), *path);
  if (arguments.has("json")) {
    console.write(to_json(result_json(evaluator, result)));
  } else {
    print_summary(evaluator, result, console);
    if (!result.fits()) print_hint(file, replay.costing(), console);
    if (path) console.line("{}", console.styled(Tone::faint, "Trace: " + printable(*path)));
  }
  return result.fits() ? ExitCode::done : ExitCode::does_not_fit;
}

}  // namespace

Command run_command() {
  return {"run",
          "FILE",
          "replay a scenario, print a summary and write a trace",
          "sim run grpo.yaml --set cluster.nodes=4",
          {kSetFlag,
           kJsonFlag,
           {"trace", "PATH", "where the trace goes; FILE's stem and .h5, in the current folder, by default"},
           {"no-trace", "", "write no trace"}},
          run};
}

}  // namespace sim::cli
