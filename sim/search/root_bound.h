#pragma once

#include "sim/search/objective.h"
#include "sim/search/space/space.h"

namespace sim::search {

/// No plan of `space` that fits costs less. kNever if it is plain that none fits.
double root_bound(const Space& space, Objective objective);

}  // namespace sim::search
