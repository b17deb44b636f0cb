// The constants that a scenario's software runs at.
#pragma once

#include "scenarios/scenario.h"

namespace sim {

/// Lists the owners whose values apply to `backend` on `device`, the most specific first.
std::vector<std::string> owners_in_use(const Scenario& scenario, const Device& device, Backend backend);

/// `calibration` wins over the built-in values.
Constants constants_of(const Scenario& scenario, const Device& device, Backend backend,
                       const ConstantValues& calibration);

}  // namespace sim
