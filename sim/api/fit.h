#pragma once

#include "sim/api/input.h"
#include "sim/fit/advice.h"
#include "sim/simulate.h"

namespace sim::api {

struct FitOptions {
  ScenarioInput scenario;
  OutputPath output;  ///< It receives the fastest scenario that fits, if there is one.
};

struct FitResult {
  Simulation simulation;  ///< This is the plan as it stands.
  Advice advice;

  /// Whether the plan fits this cluster, as it stands or after a change.
  bool found() const { return advice.fits || !advice.changes.empty(); }
  Node json() const;
};

/// Finds the cheapest changes that make a plan fit, or that use its spare room.
FitResult fit(const FitOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
