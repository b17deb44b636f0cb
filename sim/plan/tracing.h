#pragma once

#include "analysis/trace/trace.h"
#include "sim/plan/result.h"

namespace sim {

/// A trace is built in memory, at up to 48 bytes a row.
inline constexpr std::int64_t kMostTraceRows = 150'000'000;

/// The rows of the tables that grow with the iterations, or a little more.
std::int64_t count_trace_rows(Evaluator& evaluator);

/// Replays the loaded plan once more, and records all of it.
Trace record_trace(Evaluator& evaluator, const Result& result);

}  // namespace sim
