#pragma once

#include <memory>

#include "sim/study/ranks.h"

namespace sim::cli {

/// The processes that were launched together. `sim` and `sim-mpi` each link their own. Throws BadValue.
std::unique_ptr<Ranks> join_ranks();

}  // namespace sim::cli
