#include "sim/engine/task_graph.h"

#include <algorithm>
#include <numeric>

#include "topology/cycle.h"

namespace sim {

TaskGraph::TaskGraph(int tasks, std::vector<Wait> waits)
    : waits_(std::move(waits)), first_wait_(tasks + 1), first_offset_(tasks + 1) {
  std::sort(waits_.begin(), waits_.end());
  waits_.erase(std::unique(waits_.begin(), waits_.end()), waits_.end());
  for (const Wait& wait : waits_) {
    ++first_wait_[wait.task + 1];
    ++first_offset_[wait.on + 1];
    longest_lag_ = std::max(longest_lag_, wait.lag);
  }
  std::partial_sum(first_wait_.begin(), first_wait_.end(), first_wait_.begin());
  std::partial_sum(first_offset_.begin(), first_offset_.end(), first_offset_.begin());
  offsets_.resize(waits_.size());
  std::vector<int> next = first_offset_;
  for (const Wait& wait : waits_)
    offsets_[next[wait.on]++] = std::int64_t{wait.lag} * tasks + wait.task - wait.on;

  std::vector<bool> seen(tasks);
  const auto visit = [&](int task, const auto& self) -> void {
    if (seen[task]) return;
    seen[task] = true;
    for (const Wait& wait : waits_of(task)) {
      if (wait.lag == 0) self(wait.on, self);
    }
    order_.push_back(task);
  };
  for (int task = 0; task < tasks; ++task) visit(task, visit);
}

std::vector<int> TaskGraph::cycle() const {
  // Lags are never negative, so a cycle stays within an iteration.
  std::vector<std::vector<int>> edges(size());
  for (const Wait& wait : waits_) {
    if (wait.lag == 0) edges[wait.task].push_back(wait.on);
  }
  return find_cycle(edges);
}

}  // namespace sim
