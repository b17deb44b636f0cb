#pragma once

#include <unordered_map>

#include <boost/container_hash/hash.hpp>

#include "sim/plan/option.h"

namespace sim {

/// Estimates syncs, each pair of layouts and places once. It refers to its arguments.
class SyncCosts {
 public:
  SyncCosts(const Scenario& scenario, const Costing& costing) : scenario_(scenario), costing_(costing) {}

  /// Nothing if the model's shape, or how its layers are split, is unknown.
  const std::optional<SyncCost>& between(int model, const Choice& source, const Choice& destination);

 private:
  using Key = std::array<int, 4>;

  std::optional<SyncCost> estimate(int model, const Execution& source, const Execution& destination) const;

  const Scenario& scenario_;
  const Costing& costing_;
  std::unordered_map<Key, std::optional<SyncCost>, boost::hash<Key>> known_;
};

}  // namespace sim
