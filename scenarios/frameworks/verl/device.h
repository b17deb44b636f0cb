#pragma once

#include "scenarios/frameworks/verl/job.h"

namespace sim::verl {

/// Sets the device if the input is a log that names it, or whose memory or MFU points to one.
void add_device(Job& job);

}  // namespace sim::verl
