#pragma once

#include "scenarios/scenario.h"

namespace sim {

/// What follows from a scenario's RPCs alone, wherever they are placed.
class RpcGraph {
 public:
  explicit RpcGraph(const Scenario& scenario);

  /// Whether `rpc` runs after `earlier` in every iteration, through one `after` or several.
  bool follows(int rpc, int earlier) const { return ancestors_[rpc][earlier]; }
  /// The train RPC of `model`, or -1.
  int trainer_of(int model) const { return trainers_[model]; }
  /// Whether `rpc` is a generate or infer RPC of a trained model.
  bool is_reader(int rpc) const { return lags_[rpc] >= 0; }
  /// A reader in iteration i needs the weights trained in iteration i - lag.
  int lag(int reader) const { return lags_[reader]; }

 private:
  std::vector<std::vector<bool>> ancestors_;
  std::vector<int> trainers_;
  std::vector<int> lags_;
};

}  // namespace sim
