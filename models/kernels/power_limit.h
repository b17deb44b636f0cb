// A device under steady load meets its power limit and lowers its clock, which a short benchmark never sees.
#pragma once

#include "models/constants.h"

namespace sim {

/// The constants' FLOP rates are sustained ones. This raises them to those of a burst, by the factor that
/// data/power_limits.csv states for the device's family.
Constants in_a_burst(Constants constants, const Device& device);

}  // namespace sim
