#pragma once

#include "sim/calibrate/misfit.h"
#include "sim/calibrate/predictor.h"

namespace sim {

struct FittedConstant {
  std::string owner;
  const ConstantDefinition* definition = nullptr;
  double before = 0;
  double after = 0;
};

struct FittedEfficiencies {
  std::vector<FittedConstant> constants;
  Predictions predicted;  ///< These are made with the constants.
};

/// Fits a few constants of what `scenario` uses, within their physical ranges, by least squares on log
/// errors. Each is pulled toward its present value, so that one which the observations cannot tell stays.
FittedEfficiencies fit_efficiencies(const Scenario& scenario, std::span<const Observation> observations,
                                    Observed observed, int threads);

/// Gives the owner under which a calibration writes the constants of a device.
std::string owner_of(const Device& device);
ConstantValues values_of(std::span<const FittedConstant> constants);

}  // namespace sim
