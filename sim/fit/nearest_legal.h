// An illegal placement cannot be estimated, so advice starts from a legal one that is near it.
#pragma once

#include "sim/fit/trials.h"

namespace sim {

/// Mends one broken rule at a time, with the nearest value that does so and that the framework can launch.
/// The meshes stay. Returns nothing if some rule cannot be mended that way.
std::optional<Placement> nearest_legal(const Scenario& scenario);

}  // namespace sim
