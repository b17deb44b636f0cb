// The rules of docs/replay.md for given costs, written out instance by instance and device by device. It
// shares no code with the engine.
#pragma once

#include <set>

#include "scenarios/scenario.h"
#include "sim/plan/step_graph.h"

namespace sim::test {

struct SlowInstance {
  TaskKind kind = TaskKind::host;
  int rpc = 0;
  int iteration = 0;
  std::set<int> devices;
  std::set<int> waits_for;  ///< Indices of instances.
  Duration duration{};
  Duration ready{};
  Duration start{};
  Duration end{};
};

struct SlowReplay {
  bool refused = false;  ///< For a cycle, or staleness under a round trip.
  std::vector<SlowInstance> instances;
  std::vector<int> dispatch_order;
  Duration makespan{};
  std::vector<Bytes> device_peaks;
  std::vector<Bytes> node_ram;
  bool fits = true;
};

SlowReplay replay_slowly(const Scenario& scenario);

}  // namespace sim::test
