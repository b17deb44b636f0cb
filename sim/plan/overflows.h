// "It ran for 40 steps, then died": the peak of a pass depends on which sequences meet in a micro-batch.
#pragma once

#include "sim/plan/result.h"

namespace sim {

/// Lists the passes that may overflow a device. The evaluator's plan must fit.
std::vector<Overflow> find_overflows(const Evaluator& evaluator);

}  // namespace sim
