// The one-screen account of a replay.
#pragma once

#include "sim/cli/console.h"
#include "sim/plan/result.h"

namespace sim::cli {

/// Whether it fits, and by how much.
void print_verdict(const Evaluator& evaluator, const Result& result, const Console& console);
/// The verdict and the step time, then the RPCs, a timeline and the peaks.
void print_summary(Evaluator& evaluator, const Result& result, const Console& console);
/// Prints the line that follows one about a step, unless the step is exact.
void print_range(const Confidence& confidence, const Console& console);
/// Prints a line for each pass that may run out of memory on a later step.
void print_overflows(const Scenario& scenario, const Result& result, const Console& console);
/// Is empty for a chance too small to mention.
std::string chance_text(double chance);

/// Prints the cost of a step and the time and cost of the whole run, as far as the scenario tells them.
void print_spending(const Scenario& scenario, const Result& result, const Console& console);
void print_caveats(std::span<const std::string> caveats, const Console& console);

}  // namespace sim::cli
