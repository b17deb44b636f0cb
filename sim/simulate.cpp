#include "sim/simulate.h"

#include "sim/base/quantity_text.h"
#include "sim/base/text.h"
#include "sim/plan/tracing.h"

namespace sim {
namespace {

void check_trace_size(const ScenarioFile& file, Evaluator& evaluator) {
  const std::int64_t rows = count_trace_rows(evaluator);
  if (rows <= kMostTraceRows) return;
  throw file.error_at(
      {"workload", "iterations"},
      fmt::format("the trace would have {} rows, and the limit is {}; use fewer iterations, or --no-trace",
                  with_separators(rows), with_separators(kMostTraceRows)));
}

}  // namespace

void check_can_simulate(const ScenarioFile& file) { const Replay checks_as_it_loads(file); }

Result simulate(const ScenarioFile& file) { return evaluate(Replay(file).evaluator()); }

Simulation::Simulation(ScenarioFile file, Tracing tracing)
    : file_(std::make_unique<ScenarioFile>(std::move(file))), replay_(std::make_unique<Replay>(*file_)) {
  if (tracing == Tracing::on) check_trace_size(*file_, evaluator());
  result_ = evaluate(evaluator());
}

Trace Simulation::trace() { return record_trace(evaluator(), result_); }

}  // namespace sim
