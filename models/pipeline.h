// Closed forms of Megatron's one-forward-one-backward schedules, plain and interleaved.
#pragma once

#include <span>

#include "sim/base/quantity.h"

namespace sim {

/// The most that pipeline stage `stage` holds for micro-batches whose backward pass is still to come.
/// `saved` has an entry for each of its virtual stages: what one micro-batch leaves there.
double most_in_flight(std::span<const double> saved, int stage, int pp, int micro_batches);

/// The time that filling and draining adds to the slowest stage's own work. `stages` has the time of one
/// micro-batch on each.
Seconds pipeline_bubble(std::span<const Seconds> stages, int vpp, double micro_batches, bool trains);

}  // namespace sim
