// A lower bound on the cost of any schedule that honours the waits and keeps devices exclusive. It assumes
// nothing about the order of dispatch, so it holds where shortening one instance lengthens the makespan.
#pragma once

#include "sim/plan/step_graph.h"
#include "sim/search/objective.h"

namespace sim::search {

/// What is known of one task. Times are in nanoseconds, and none is above the truth.
struct Demand {
  double time = 0;
  double area = 0;  ///< Time, times devices.
  int devices = 0;
  const Mesh* mesh = nullptr;  ///< At device 0; null if its place is open. A sync takes its two RPCs'.
  int first_device = 0;

  bool covers(int device) const;
};

/// It refers to the scenario, and serves one thread.
class ScheduleBound {
 public:
  ScheduleBound(const Scenario& scenario, Objective objective);

  /// `demands` has an entry for each task of `step`, which has no cycle.
  double cost(const StepGraph& step, std::span<const Demand> demands);

 private:
  /// RPCs that all run after `before` and ahead of one other.
  struct Stage {
    int before = 0;
    std::vector<int> members;
    double least_time = 0;
  };

  double time_to_run(std::span<const int> members) const;
  void find_ends(int from, std::vector<double>& ends) const;
  void find_tails();
  double longest_cycle();
  double busiest_devices() const;

  const Scenario& scenario_;
  Objective objective_;
  double devices_;
  Bill bill_;
  std::vector<std::vector<Stage>> stages_ahead_of_;  ///< By RPC.

  const StepGraph* step_ = nullptr;
  std::span<const Demand> demands_;
  // By task, within one iteration.
  std::vector<double> ends_;
  std::vector<double> tails_;  ///< From its end to the last.
  std::vector<double> ends_in_cycle_;
};

}  // namespace sim::search
