#pragma once

#include "sim/plan/plan.h"

namespace sim {

/// Estimates syncs, each pair of layouts and places once among all the threads that share the costing. It
/// serves one thread, and refers to its arguments.
class SyncCosts {
 public:
  SyncCosts(const Scenario& scenario, const Costing& costing) : scenario_(scenario), costing_(costing) {}

  /// Nothing if the model's shape, or how its layers are split, is unknown.
  const std::optional<SyncCost>& between(int model, const PlanEntry& source, const PlanEntry& destination);

 private:
  SyncKey key_of(const PlanEntry& source, const PlanEntry& destination) const;

  std::optional<SyncCost> estimate(int model, const Execution& source, const Execution& destination) const;

  const Scenario& scenario_;
  const Costing& costing_;
  SyncCostMap known_;
};

}  // namespace sim
