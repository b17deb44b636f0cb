#pragma once

#include "sim/base/document/node.h"
#include "sim/search/answer.h"

namespace sim::search {

/// What `sim search --json` prints.
Node answer_json(const Answer& answer, Objective objective);

/// Turns a score's nanoseconds into hours, which gives GPU-hours or money.
inline double in_hours(double cost) { return cost / 3.6e12; }

}  // namespace sim::search
