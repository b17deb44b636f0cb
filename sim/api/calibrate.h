#pragma once

#include <map>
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

/// The log stands for the scenario too, which is imported from it.
struct CalibrateLogOptions {
  LogInput log;
  std::string framework;  ///< If it is empty, the log tells.
  /// These are as an import takes them.
  std::map<std::string, std::string> environment;
  std::vector<std::string> overrides;  ///< They apply to the imported scenario.
  OutputPath output;
};

struct CalibrateResult {
  Calibration calibration;
  /// If the scenario was imported, these say what is still assumed. They stand above it.
  std::vector<std::string> comments;

  /// Returns the calibrated scenario.
  std::string yaml() const;
  Node json() const;
};

/// Fits a scenario's lengths and efficiencies to what was measured.
CalibrateResult calibrate(const CalibrateOptions& options, const Monitor& monitor = {});
/// Imports the job that a log shows, and fits it to that log.
CalibrateResult calibrate_log(const CalibrateLogOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
