#pragma once

#include <variant>

#include "sim/api/input.h"
#include "sim/calibrate/calibration.h"

namespace sim::api {

/// The console output of the user's own job.
struct LogInput {
  Input input;
  std::optional<std::int64_t> until;  ///< The steps after this one are not fitted, and check the fit.
};

/// Measured runs, as `validate` reads them.
struct CasesInput {
  Input input;
};

struct CalibrateOptions {
  ScenarioInput scenario;
  std::variant<LogInput, CasesInput> measured;
  OutputPath output;  ///< It receives the calibrated scenario.
};

struct CalibrateResult {
  Calibration calibration;

  /// Returns the calibrated scenario.
  std::string yaml() const;
  Node json() const;
};

/// Fits a scenario's lengths and efficiencies to what was measured.
CalibrateResult calibrate(const CalibrateOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
