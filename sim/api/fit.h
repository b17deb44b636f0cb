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
  Simulation simulation;  ///< This is the plan as it stands, or the nearest legal one if that is illegal.
  std::vector<std::string> made_legal_by;  ///< These assignments give that legal plan. Mostly there are none.
  Advice advice;

  /// Whether the plan fits this cluster, as it stands or after a change.
  bool found() const { return advice.fits || !advice.changes.empty(); }
  Node json() const;
};

/// Finds the cheapest changes that make a plan fit, or that use its spare room. An illegal layout gets a
/// warning, and changes that also make it legal. It is refused only if no change does that.
FitResult fit(const FitOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
