// The instances of one RL step and their waits. They depend on which RPCs share a copy, not on any cost.
#pragma once

#include "scenarios/copies.h"
#include "scenarios/rpc_graph.h"
#include "sim/engine/task_graph.h"

namespace sim {

/// A trace codes each kind by its place in these names, so a new one goes at the end.
enum class TaskKind : std::uint8_t { generate, infer, train, host, sync, sync_back };
constexpr auto names_of(TaskKind /*tag*/) {
  return std::to_array<std::string_view>({"generate", "infer", "train", "host", "sync", "sync_back"});
}

constexpr TaskKind task_kind_of(RpcType type) {
  switch (type) {
    case RpcType::generate: return TaskKind::generate;
    case RpcType::infer: return TaskKind::infer;
    case RpcType::train: return TaskKind::train;
    case RpcType::host: break;
  }
  return TaskKind::host;
}
constexpr bool is_sync_kind(TaskKind kind) { return kind == TaskKind::sync || kind == TaskKind::sync_back; }

struct StepTask {
  TaskKind kind = TaskKind::host;
  int rpc = 0;       ///< For a sync, the one it is named after.
  int trainer = -1;  ///< For a sync, the train RPC of its model.

  bool is_sync() const { return is_sync_kind(kind); }
};

struct StepGraph {
  /// The RPCs in file order, then the sync_backs, then the syncs: the order that breaks ties.
  std::vector<StepTask> tasks;
  TaskGraph graph;
  std::vector<int> cycle;  ///< Of tasks; empty if there is none.
  bool stale_round_trip = false;
  /// By copy, then RPC: whether the RPC runs after a follower's last reader and before its next sync.
  std::vector<std::vector<bool>> between_uses;
};

/// `modes` has an entry for each copy; only a follower's counts.
StepGraph build_step_graph(const Scenario& scenario, const RpcGraph& rpcs, const Copies& copies,
                           std::span<const SyncMode> modes);

/// "train", or "sync generate".
std::string task_name(const Scenario& scenario, const StepTask& task);

}  // namespace sim
