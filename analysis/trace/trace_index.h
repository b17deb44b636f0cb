#pragma once

#include "analysis/trace/trace.h"
#include "sim/base/quantity.h"
#include "topology/mesh.h"

namespace sim {

/// What a trace's tables imply: its tasks, its meshes and its overlap groups. The trace must have passed
/// check_trace.
struct TraceIndex {
  /// An RPC, or a sync named after one.
  struct Task {
    std::string name;  ///< "train", or "sync generate".
    int rpc = 0;
    int mesh = -1;
    bool is_sync = false;
  };
  struct Group {
    Mesh devices;
    Bytes capacity;
    Bytes peak;
  };

  explicit TraceIndex(const Trace& trace);

  /// None for a host RPC.
  std::span<const int> groups_of(const InstanceRow& instance) const {
    return instance.mesh < 0 ? std::span<const int>() : groups_of_mesh[instance.mesh];
  }

  std::vector<Task> tasks;   ///< The RPCs in file order, then the syncs.
  std::vector<int> task_of;  ///< By instance.
  std::vector<Mesh> meshes;
  std::vector<Group> groups;
  std::vector<std::vector<int>> groups_of_mesh;
  Duration makespan{};
  int iterations = 0;
};

}  // namespace sim
