#pragma once

#include "analysis/findings.h"
#include "sim/api/saved_trace.h"

namespace sim::api {

struct AnalyzeOptions {
  Input trace;
};

struct AnalyzeResult {
  explicit AnalyzeResult(SavedTrace saved);

  bool fits() const { return figures.fits; }
  Seconds step() const { return Seconds(figures.step.value_or(0)); }
  double share_of_makespan(Seconds time) const { return time / std::max(index.makespan, Duration(1)); }
  Node json() const;

  Trace trace;
  RunFigures figures;
  TraceIndex index;
  Findings findings;
};

/// Finds a trace's critical path, its idle time, and what holds memory at the peak.
AnalyzeResult analyze(const AnalyzeOptions& options);

}  // namespace sim::api
