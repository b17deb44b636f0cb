#pragma once

#include "sim/calibrate/observation.h"

namespace sim {

struct FittedConstant {
  std::string owner;
  const ConstantDefinition* definition = nullptr;
  double before = 0;
  double after = 0;
};

/// Fits a few constants of what `scenario` uses, within their physical ranges, by least squares on log
/// errors. Each is pulled toward its present value, so that one which the observations cannot tell stays.
/// `noise` is the share by which a phase would miss even with the right constants.
std::vector<FittedConstant> fit_efficiencies(const Scenario& scenario,
                                             std::span<const Observation> observations, double noise,
                                             int threads);

ConstantValues values_of(std::span<const FittedConstant> constants);

}  // namespace sim
