#include "sim/engine/dispatcher.h"

namespace sim {
namespace {

/// Below this, looking for a repeat costs more than it can save.
constexpr int kFewestIterationsToExtrapolate = 7;

}  // namespace

void Dispatcher::start(const Job& job, int iterations) {
  instances_ = std::int64_t{iterations} * job.graph.size();
  opened_ = 0;
  first_waiting_ = 0;
  latest_end_ = {};
  ready_.clear();
  free_.assign(job.overlaps.size(), Duration());
  for (int lag = 0; lag <= job.graph.longest_lag() && opened_ < instances_; ++lag) open_iteration(job);
}

/// Iterations are opened only as the replay nears them, so that those it skips cost nothing.
void Dispatcher::open_iteration(const Job& job) {
  const int tasks = job.graph.size();
  const std::int64_t iteration = opened_ / tasks;
  if (std::ssize(slots_) < opened_ + tasks) slots_.resize(opened_ + tasks);
  for (int task = 0; task < tasks; ++task, ++opened_) {
    const std::span<const Wait> waits = job.graph.waits_of(task);
    const auto missing = iteration >= job.graph.longest_lag()
                             ? std::ssize(waits)
                             : std::count_if(waits.begin(), waits.end(),
                                             [&](const Wait& wait) { return wait.lag <= iteration; });
    slots_[opened_] = {.missing = static_cast<int>(missing), .task = task};
    if (missing == 0) {
      ready_.push_back({Duration(), opened_});
      std::push_heap(ready_.begin(), ready_.end(), std::greater<>());
    }
  }
}

template <class Observe>
void Dispatcher::dispatch_next(const Job& job, Observe observe) {
  std::pop_heap(ready_.begin(), ready_.end(), std::greater<>());
  const auto [ready, instance] = ready_.back();
  ready_.pop_back();
  slots_[instance].missing = kDispatched;
  const int index = slots_[instance].task;
  const Task& task = job.tasks[index];
  const Duration start = std::max({ready, free_[task.mesh], free_[task.second_mesh]});
  const Duration end = start + task.duration;
  job.overlaps.for_each_overlapping(task.mesh, task.second_mesh,
                                    [&](int mesh) { free_[mesh] = std::max(free_[mesh], end); });
  latest_end_ = std::max(latest_end_, end);
  observe(instance, ready, start, end);

  if (opened_ < instances_ && opened_ <= instance + std::int64_t{job.graph.longest_lag()} * job.graph.size())
    open_iteration(job);
  for (const std::int64_t offset : job.graph.offsets_of_waiters(index)) {
    if (instance + offset >= instances_) continue;
    Slot& waiter = slots_[instance + offset];
    waiter.ready = std::max(waiter.ready, end);
    if (--waiter.missing > 0) continue;
    ready_.push_back({waiter.ready, instance + offset});
    std::push_heap(ready_.begin(), ready_.end(), std::greater<>());
  }
}

Duration Dispatcher::replay(const Job& job, int iterations, const InstanceObserver& observe) {
  start(job, iterations);
  const int tasks = job.graph.size();
  while (!ready_.empty()) {
    dispatch_next(job, [&](std::int64_t instance, Duration ready, Duration begin, Duration end) {
      observe({static_cast<int>(instance % tasks), static_cast<int>(instance / tasks), ready, begin, end});
    });
  }
  return latest_end_;
}

/// No instance will be ready before the next one is, so all earlier times count alike.
void Dispatcher::take_snapshot(Snapshot& snapshot) {
  snapshot.instance = ready_.front().instance;
  snapshot.time = ready_.front().time;
  const auto ahead = [&](Duration time) { return std::max(time - snapshot.time, Duration()).count(); };
  snapshot.state.assign({first_waiting_ - snapshot.instance, ahead(latest_end_)});
  for (const Duration time : free_) snapshot.state.push_back(ahead(time));
  for (std::int64_t instance = first_waiting_; instance < opened_; ++instance) {
    const Slot& slot = slots_[instance];
    snapshot.state.push_back(slot.missing);
    if (slot.missing != kDispatched) snapshot.state.push_back(ahead(slot.ready));
  }
}

/// Brent's cycle detection on the state before each instance of task 0. A repeat shortens the replay by whole
/// periods, and their time is returned. It gives up where some tasks run ever further ahead of others.
Duration Dispatcher::skip_repeats(const Job& job) {
  const std::int64_t widest_window = (4 * std::int64_t{job.graph.longest_lag()} + 4) * job.graph.size();
  earlier_.state.clear();
  for (std::int64_t checks = 0; opened_ < instances_; dispatch_next(
           job, [](auto...) {})) {
    if (slots_[ready_.front().instance].task != 0) continue;
    while (slots_[first_waiting_].missing == kDispatched) ++first_waiting_;
    if (opened_ - first_waiting_ > widest_window) break;
    take_snapshot(current_);
    if (current_.state == earlier_.state) {
      const std::int64_t period = current_.instance - earlier_.instance;
      const std::int64_t periods = (instances_ - opened_) / period;
      instances_ -= periods * period;
      return periods * (current_.time - earlier_.time);
    }
    if (std::has_single_bit(static_cast<std::uint64_t>(++checks))) std::swap(earlier_, current_);
  }
  return {};
}

Duration Dispatcher::makespan(const Job& job, int iterations) {
  start(job, iterations);
  const Duration skipped = iterations >= kFewestIterationsToExtrapolate ? skip_repeats(job) : Duration();
  while (!ready_.empty()) dispatch_next(job, [](auto...) {});
  return latest_end_ + skipped;
}

}  // namespace sim
