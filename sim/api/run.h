#pragma once

#include "sim/api/input.h"
#include "sim/fit/advice.h"
#include "sim/simulate.h"

namespace sim::api {

struct RunOptions {
  ScenarioInput scenario;
  OutputPath trace;
};

struct RunResult {
  Simulation simulation;

  bool fits() const { return simulation.result().fits(); }
  /// Makes a short search for a change that lets the plan fit.
  std::optional<Change> find_quick_fix() const;
  Node json() const;
};

/// Replays a scenario as it is placed.
RunResult run(const RunOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
