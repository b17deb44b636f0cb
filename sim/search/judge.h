#pragma once

#include "sim/plan/ledger.h"
#include "sim/plan/peak_finder.h"
#include "sim/search/schedule_bound.h"
#include "sim/search/space/space.h"

namespace sim::search {

/// Scores plans and bounds partial ones, without allocating. It refers to the space, and serves one thread.
class Judge {
 public:
  Judge(const Space& space, Objective objective);
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;
  ~Judge() = default;

  Score evaluate(const Picks& picks);
  /// As Worker::bound.
  double bound(const Picks& partial, double enough);
  /// Throws std::out_of_range.
  void check(const Picks& picks) const;

  /// Whether a plan was passed over because the time of one of its syncs is neither given nor can be
  /// estimated.
  bool met_unknown_sync() const { return met_unknown_sync_; }

 private:
  bool breaks_a_tie(const Picks& picks) const;
  double overflow();
  Demand demand_of(const Picks& partial, int rpc) const;
  void load_settled_models(const Picks& partial, int decided);

  const Space& space_;
  const Scenario& scenario_;
  Objective objective_;
  Plan plan_;
  Evaluator evaluator_;
  PeakFinder peaks_;
  Ledger ledger_;
  Bill bill_;
  ScheduleBound schedule_bound_;
  StepGraph without_syncs_;
  std::vector<Demand> least_demands_;  ///< By RPC of the space, over all its shapes.
  std::vector<Demand> demands_;        ///< By task.
  /// By model: once so many RPCs are decided, no later one can change the syncs or the offload of those.
  std::vector<int> settled_at_;
  bool met_unknown_sync_ = false;
};

}  // namespace sim::search
