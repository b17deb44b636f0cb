#pragma once

#include "sim/cli/console.h"
#include "sim/plan/result.h"

namespace sim::cli {

/// What runs during one step in the middle of the replay, as a bar for each task.
void print_timeline(Evaluator& evaluator, const Result& result, const Console& console);

}  // namespace sim::cli
