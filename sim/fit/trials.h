#pragma once

#include <deque>

#include "sim/plan/ledger.h"

namespace sim {

/// An execution for each RPC. A host RPC's is not used.
using Placement = std::vector<Execution>;

Placement placement_of(const Scenario& scenario);

struct Outcome {
  /// Bytes beyond what is allowed, summed over the tasks, so that it falls with every change that helps any.
  double excess = 0;
  Seconds step{};
  Bytes peak;
  Bytes headroom;
  std::vector<bool> crowded;  ///< By RPC: whether it is on a device with an excess.

  bool fits() const { return excess == 0; }
};

/// Tries variants of a scenario's placement, costing each execution once. It refers to its arguments.
class Trials {
 public:
  Trials(const Scenario& scenario, const Costing& costing);

  /// `margin` is the share of a device that must stay free. Nothing if the placement is illegal.
  std::optional<Outcome> run(const Placement& placement, double margin);
  /// Null if it is illegal.
  const Option* option(int rpc, const Execution& execution);

  const Scenario& scenario() const { return scenario_; }
  /// Grows about as running time does, in microseconds, but is the same on every machine.
  double work() const { return work_; }

 private:
  bool is_legal(const Rpc& rpc, const Execution& execution) const;

  const Scenario& scenario_;
  const Costing& costing_;
  std::vector<std::deque<std::pair<Execution, std::optional<Option>>>> options_;  ///< By RPC.
  Evaluator evaluator_;
  Ledger ledger_;
  double work_ = 0;
};

}  // namespace sim
