#pragma once

#include "sim/search/objective.h"
#include "sim/search/space/space.h"

namespace sim::search {

/// Returns a cost that no fitting plan of `space` can beat, or kNever if it is plain that none fits.
double root_bound(const Space& space, Objective objective);

}  // namespace sim::search
