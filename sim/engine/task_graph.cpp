#include "sim/engine/task_graph.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "sim/base/cycle.h"

namespace sim {

TaskGraph::TaskGraph(int tasks, std::vector<Wait> waits)
    : waits_(std::move(waits)),
      first_wait_(tasks + 1),
      needed_at_start_(tasks),
      steady_waits_(tasks),
      first_needed_(tasks + 1),
      first_offset_(tasks + 1) {
  std::sort(waits_.begin(), waits_.end());
  waits_.erase(std::unique(waits_.begin(), waits_.end()), waits_.end());
  for (const Wait& wait : waits_) {
    ++first_wait_[wait.task + 1];
    longest_lag_ = std::max(longest_lag_, wait.lag);
  }
  std::partial_sum(first_wait_.begin(), first_wait_.end(), first_wait_.begin());
  find_order();

  const std::vector<Wait> needed = needed_waits();
  for (const Wait& wait : needed) {
    ++steady_waits_[wait.task];
    ++first_offset_[wait.on + 1];
    needed_lags_.push_back(wait.lag);
    if (wait.lag == 0) ++needed_at_start_[wait.task];
  }
  std::partial_sum(steady_waits_.begin(), steady_waits_.end(), first_needed_.begin() + 1);
  std::partial_sum(first_offset_.begin(), first_offset_.end(), first_offset_.begin());
  offsets_.resize(needed.size());
  std::vector<int> next = first_offset_;
  // The highest first: waiters that become ready together then go straight to the end of a sorted list.
  for (const auto& wait : std::views::reverse(needed))
    offsets_[next[wait.on]++] = std::int64_t{wait.lag} * tasks + wait.task - wait.on;
}

void TaskGraph::find_order() {
  std::vector<bool> seen(size());
  const auto visit = [&](int task, const auto& self) -> void {
    if (seen[task]) return;
    seen[task] = true;
    for (const Wait& wait : waits_of(task)) {
      if (wait.lag == 0) self(wait.on, self);
    }
    order_.push_back(task);
  };
  for (int task = 0; task < size(); ++task) visit(task, visit);
}

/// A transitive reduction, of the waits within an iteration or on the one before, in a graph that fits a bit
/// mask.
std::vector<Wait> TaskGraph::needed_waits() const {
  constexpr int kMostTasks = 64;
  if (size() > kMostTasks) return waits_;
  // By lag and then task: what it waits for, directly or not, and through at least one other instance.
  std::array<std::array<std::uint64_t, kMostTasks>, 2> ancestors{};
  auto indirect = ancestors;
  for (int lag = 0; lag < 2; ++lag) {
    for (const int task : order_) {
      for (const Wait& wait : waits_of(task)) {
        if (wait.lag <= lag) indirect[lag][task] |= ancestors[lag - wait.lag][wait.on];
        if (wait.lag == lag) ancestors[lag][task] |= std::uint64_t{1} << wait.on;
      }
      ancestors[lag][task] |= indirect[lag][task];
    }
  }
  std::vector<Wait> needed = waits_;
  std::erase_if(needed, [&](const Wait& wait) {
    return wait.lag < 2 && ((indirect[wait.lag][wait.task] >> wait.on) & 1) != 0;
  });
  return needed;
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
