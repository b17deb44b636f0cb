// The discrete-event replay: devices are exclusive, and serve instances in the order dispatched.
#pragma once

#include <functional>

#include "sim/base/quantity.h"
#include "sim/engine/overlaps.h"
#include "sim/engine/task_graph.h"

namespace sim {

struct Task {
  Duration duration{};
  int mesh = Overlaps::kNoMesh;
  int second_mesh = Overlaps::kNoMesh;  ///< Occupied together with the first.
};

/// What is replayed. The graph has no cycle, each task waits for its own last instance, directly or through
/// others, and the instances are fewer than 2^31 and together last less than 2^62 ns.
struct Job {
  const TaskGraph& graph;
  std::span<const Task> tasks;
  const Overlaps& overlaps;
};

struct Instance {
  int task = 0;
  int iteration = 0;
  Duration ready{};
  Duration start{};
  Duration end{};
};

using InstanceObserver = std::function<void(const Instance&)>;

/// Keeps its storage between replays, so that one no larger than an earlier one allocates nothing.
class Dispatcher {
 public:
  /// Dispatches every instance, tells `observe` of each in that order, and returns the latest end.
  Duration replay(const Job& job, int iterations, const InstanceObserver& observe);
  /// The same latest end. Once the schedule is seen to repeat exactly, the repeats are not replayed.
  Duration makespan(const Job& job, int iterations);

 private:
  struct Slot {
    Duration ready{};  ///< The latest end among its predecessors so far.
    int missing = 0;   ///< Predecessors still to be dispatched; negative once it is itself.
    int task = 0;
  };
  struct Ready {
    Duration time{};
    int instance = 0;
    int task = 0;
  };
  /// All that decides the rest of a replay, relative to an instance and its ready time.
  struct Snapshot {
    std::vector<std::int64_t> state;
    std::int64_t length = 0;
    Ready origin;
  };
  template <bool kSmall>
  class Run;

  std::vector<Slot> slots_;  ///< By instance number, for the iterations opened so far.
  std::vector<Ready> ready_;
  std::vector<Duration> booked_;  ///< By mesh: the last end booked on it.
  std::vector<const Overlaps::Selector*>
      selectors_;  ///< By task of a small job: the meshes that it overlaps.
  Snapshot earlier_;
  Snapshot current_;
};

}  // namespace sim
