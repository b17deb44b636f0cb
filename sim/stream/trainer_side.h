// The RPCs that follow a stream, and the syncs of their own copies. Nothing that generation does can change
// their schedule once they have their groups, so each fetch is dispatched whole.
#pragma once

#include "models/workload/sequences.h"
#include "sim/plan/evaluator.h"

namespace sim {

/// It refers to the evaluator, whose plan has a stream.
class TrainerSide {
 public:
  TrainerSide(const Evaluator& evaluator, int generate);

  /// This task is the stream's own sync.
  int sync() const { return sync_; }

  struct Fetch {
    std::vector<Instance> instances;
    Duration end{};
    Duration sync_ready{};  ///< The stream's sync may start then, if this is the last fetch of its step.
  };
  /// Dispatches fetch number `part` of a step, whose sequences have these `lengths`.
  Fetch dispatch(int iteration, int part, const Draw& lengths, Duration start);

  /// Gives the time that each RPC has taken so far, by its parts.
  const std::vector<TimeBreakdown>& totals() const { return totals_; }

 private:
  Duration duration_of(int task, int part, const Draw& lengths);

  const Evaluator& evaluator_;
  int generate_;
  int fetches_;
  int sync_ = 0;
  std::vector<Mesh> meshes_;  ///< By task.
  std::vector<TimeBreakdown> totals_;
};

}  // namespace sim
