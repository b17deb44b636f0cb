#pragma once

#include "sim/calibrate/misfit.h"

namespace sim {

struct FittedConstant {
  std::string owner;
  const ConstantDefinition* definition = nullptr;
  double before = 0;
  double after = 0;
};

/// Fits a few constants of what `scenario` uses, within their physical ranges, by least squares on log
/// errors. Each is pulled toward its present value, so that one which the observations cannot tell stays.
std::vector<FittedConstant> fit_efficiencies(const Scenario& scenario,
                                             std::span<const Observation> observations, Observed observed,
                                             int threads);

ConstantValues values_of(std::span<const FittedConstant> constants);

}  // namespace sim
