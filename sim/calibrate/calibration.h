// A scenario fitted to the user's own run.
#pragma once

#include "scenarios/reader.h"
#include "sim/calibrate/efficiencies.h"
#include "sim/plan/confidence.h"

namespace sim {

/// Means over the observations that have the phase.
struct PhaseFit {
  std::string name;
  double measured = 0;
  double before = 0;  ///< At the measured lengths, with the constants as they were.
  double after = 0;
  int count = 0;
  std::vector<double> later_errors;  ///< Of the steps that were held back, each given its lengths.
};

struct Calibration {
  Node document;  ///< The scenario as it was written, with what was fitted.
  std::vector<FittedConstant> constants;
  std::vector<PhaseFit> phases;
  int observations = 0;
  Seconds step{};  ///< This is the calibrated scenario's.
  Confidence confidence;
  std::vector<std::string> warnings;
};

// `document` is what `file` was read from. Both throw InvalidInput or BadValue.
/// Fits the first `fitted_steps`, and checks the rest.
Calibration calibrate_on_log(const ScenarioFile& file, Node document, const RunLog& log,
                             std::size_t fitted_steps);
Calibration calibrate_on_cases(const ScenarioFile& file, Node document, std::span<const MeasuredCase> cases);

}  // namespace sim
