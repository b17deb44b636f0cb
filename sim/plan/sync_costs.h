#pragma once

#include "sim/plan/option.h"

namespace sim {

/// Estimates syncs, each pair of layouts and places once among all the threads that share the costing. It
/// serves one thread, and refers to its arguments.
class SyncCosts {
 public:
  SyncCosts(const Scenario& scenario, const Costing& costing) : scenario_(scenario), costing_(costing) {}

  /// Nothing if the model's shape, or how its layers are split, is unknown.
  const std::optional<SyncCost>& between(int model, const Choice& source, const Choice& destination);

 private:
  SyncKey key_of(const Choice& source, const Choice& destination) const;

  std::optional<SyncCost> estimate(int model, const Execution& source, const Execution& destination) const;

  const Scenario& scenario_;
  const Costing& costing_;
  SyncCostMap known_;
};

}  // namespace sim
