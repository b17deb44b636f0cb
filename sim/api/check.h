#pragma once

#include "sim/api/input.h"

namespace sim::api {

struct CheckOptions {
  ScenarioInput scenario;
};

struct CheckResult {
  ScenarioFile file;

  bool is_placed() const { return file.scenario.is_placed(); }
  /// Returns the scenario with every default filled in.
  Node resolved() const;
  Node json() const;
};

/// Validates a scenario, which need not have a placement. It returns only if the scenario is valid, and
/// warns if its framework cannot launch the placement.
CheckResult check(const CheckOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
