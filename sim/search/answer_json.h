#pragma once

#include "sim/base/document/node.h"
#include "sim/search/answer.h"

namespace sim::search {

/// What `sim search --json` prints.
Node answer_json(const Answer& answer, Objective objective);

/// A cost as hours of one device.
inline double gpu_hours_of(double cost) { return cost / 3.6e12; }

}  // namespace sim::search
