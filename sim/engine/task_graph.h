// Tasks that run once an iteration, and what each instance waits for.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sim {

/// The instance of `task` in iteration i waits for that of `on` in iteration i - `lag`, if there is one.
struct Wait {
  int task = 0;
  int on = 0;
  int lag = 0;

  auto operator<=>(const Wait&) const = default;
};

/// Instance `iteration * size() + task` has the number that breaks ties in the dispatch order.
class TaskGraph {
 public:
  TaskGraph() = default;
  /// A wait that is listed twice counts once.
  TaskGraph(int tasks, std::vector<Wait> waits);

  int size() const { return static_cast<int>(first_wait_.size()) - 1; }
  int longest_lag() const { return longest_lag_; }
  std::span<const Wait> waits_of(int task) const {
    return {waits_.data() + first_wait_[task], waits_.data() + first_wait_[task + 1]};
  }
  /// The waits of an instance that the replay needs: one that others imply changes no ready time.
  int count_needed_waits(int task, int iteration) const {
    if (iteration == 0) return needed_at_start_[task];
    int count = 0;
    for (int wait = first_needed_[task]; wait < first_needed_[task + 1]; ++wait)
      count += needed_lags_[wait] <= iteration ? 1 : 0;
    return count;
  }
  /// That count for each task, from iteration longest_lag() on. None is 0.
  std::span<const int> steady_waits() const { return steady_waits_; }
  /// For each instance with a needed wait for one of `task`, how much higher its number is.
  std::span<const std::int64_t> offsets_of_waiters(int task) const {
    return {offsets_.data() + first_offset_[task], offsets_.data() + first_offset_[task + 1]};
  }

  /// Each task comes after those that it waits for in its own iteration. Only without a cycle.
  std::span<const int> order() const { return order_; }
  /// Tasks of one iteration, each of which waits for the next and the last for the first. Empty if none do.
  std::vector<int> cycle() const;

 private:
  void find_order();
  std::vector<Wait> needed_waits() const;

  std::vector<Wait> waits_;
  std::vector<int> first_wait_{0};
  std::vector<int> needed_at_start_;
  std::vector<int> steady_waits_;
  std::vector<int> needed_lags_;
  std::vector<int> first_needed_{0};
  std::vector<std::int64_t> offsets_;
  std::vector<int> first_offset_{0};
  std::vector<int> order_;
  int longest_lag_ = 0;
};

}  // namespace sim
