// What a measured run says about the range of the step.
#pragma once

#include "scenarios/scenario.h"

namespace sim {

/// Gives the constants that narrow the range of `scenario`, whose step is `predicted` with all else that was
/// fitted. `measured` has the seconds of each real step that was seen, and at least one.
ConstantValues narrowing_constants(const Scenario& scenario, Seconds predicted,
                                   std::span<const double> measured);

}  // namespace sim
