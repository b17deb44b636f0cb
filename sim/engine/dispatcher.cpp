#include "sim/engine/dispatcher.h"

namespace sim {
namespace {

constexpr int kMostSmallTasks = 32;

/// std::max would choose between two addresses, and then load from one.
Duration later(Duration a, Duration b) { return Duration(a.count() > b.count() ? a.count() : b.count()); }

bool is_small(const Job& job) {
  return job.graph.size() <= kMostSmallTasks && job.overlaps.size() <= Overlaps::kFew;
}

}  // namespace

/// One replay. It lives on the stack and is inlined whole, so that its counters stay in registers. A small
/// job keeps its ready instances sorted and looks at every mesh, which spares it most mispredicted branches.
template <bool kSmall>
class Dispatcher::Run {
 public:
  Run(Dispatcher& storage, const Job& job, int iterations)
      : storage_(storage),
        graph_(job.graph),
        overlaps_(job.overlaps),
        tasks_(job.tasks.data()),
        size_(job.graph.size()),
        reach_(std::int64_t{job.graph.longest_lag()} * size_),
        limit_(std::int64_t{iterations} * size_) {
    // Each task has at most one instance that is ready.
    storage.ready_.resize(size_);
    storage.booked_.assign(std::max(job.overlaps.size(), Overlaps::kFew), Duration());
    ready_ = storage.ready_.data();
    booked_ = storage.booked_.data();
    if constexpr (kSmall) {
      storage.selectors_.resize(size_);
      selectors_ = storage.selectors_.data();
      for (int task = 0; task < size_; ++task)
        selectors_[task] =
            &Overlaps::selector(overlaps_.few_overlapping(tasks_[task].mesh, tasks_[task].second_mesh));
    }
    while (opened_ <= reach_ && opened_ < limit_) open_iteration();
  }

  bool is_over() const { return waiting_ == 0; }
  Duration latest_end() const { return latest_end_; }

  template <class Observe>
  void dispatch_next(Observe observe) {
    const auto [ready, instance, index] = pop();
    // Skipping repeats moves the end of the replay nearer, past instances that were opened.
    if (instance >= limit_) return;
    slots_[instance].missing = -1;
    const Task& task = tasks_[index];
    const Duration start = start_of(index, ready);
    const Duration end = start + task.duration;
    booked_[task.mesh] = booked_[task.second_mesh] = end;
    latest_end_ = later(latest_end_, end);
    beyond_dispatched_ = std::max(beyond_dispatched_, instance + std::int64_t{1});
    observe(instance, ready, start, end);

    const std::span<const std::int64_t> offsets = graph_.offsets_of_waiters(index);
    if (opened_ <= instance + reach_ && opened_ < limit_) open_iteration();
    for (const std::int64_t offset : offsets) {
      if (instance + offset >= opened_) continue;
      Slot& waiter = slots_[instance + offset];
      const Duration latest = waiter.ready = later(waiter.ready, end);
      if (--waiter.missing == 0) push({latest, static_cast<int>(instance + offset), waiter.task});
    }
  }

  /// Brent's cycle detection on the state before each instance of task 0. A repeat shortens the replay by
  /// whole periods, and their time is returned. It gives up where some tasks run ever further ahead of
  /// others.
  Duration skip_repeats() {
    Snapshot* earlier = &storage_.earlier_;
    Snapshot* current = &storage_.current_;
    earlier->length = 0;
    std::int64_t first_waiting = 0;
    for (std::uint64_t checks = 0; opened_ < limit_; dispatch_next([](auto...) {})) {
      const Ready& next = peek();
      if (next.task != 0 || next.instance == 0) continue;
      while (slots_[first_waiting].missing < 0) ++first_waiting;
      if (opened_ - first_waiting > 4 * (reach_ + size_)) break;
      take_snapshot(*current, first_waiting);
      if (current->length == earlier->length &&
          std::equal(current->state.data(), current->state.data() + current->length, earlier->state.data())) {
        const std::int64_t period = current->origin.instance - earlier->origin.instance;
        const std::int64_t periods = (limit_ - beyond_dispatched_) / period;
        limit_ -= periods * period;
        return periods * (current->origin.time - earlier->origin.time);
      }
      if (std::has_single_bit(++checks)) std::swap(earlier, current);
    }
    return {};
  }

 private:
  static bool is_later(const Ready& a, const Ready& b) {
    return a.time > b.time || (a.time == b.time && a.instance > b.instance);
  }

  const Ready& peek() const { return kSmall ? ready_[waiting_ - 1] : ready_[0]; }
  Ready pop() {
    if constexpr (!kSmall) std::pop_heap(ready_, ready_ + waiting_, is_later);
    return ready_[--waiting_];
  }
  void push(Ready instance) {
    Ready* place = ready_ + waiting_++;
    if constexpr (kSmall) {
      for (; place != ready_ && is_later(instance, place[-1]); --place) *place = place[-1];
    }
    *place = instance;
    if constexpr (!kSmall) std::push_heap(ready_, ready_ + waiting_, is_later);
  }

  Duration start_of(int task, Duration ready) const {
    if constexpr (kSmall) {
      // In pairs: each dispatch waits for this chain.
      const Overlaps::Selector& selected = *selectors_[task];
      const auto last = [&](int mesh) { return Duration(booked_[mesh].count() & selected[mesh]); };
      static_assert(Overlaps::kFew == 8);
      return later(later(later(ready, last(1)), later(last(2), last(3))),
                   later(later(last(4), last(5)), later(last(6), last(7))));
    }
    overlaps_.for_each_overlapping(tasks_[task].mesh, tasks_[task].second_mesh,
                                   [&](int mesh) { ready = later(ready, booked_[mesh]); });
    return ready;
  }

  /// Iterations are opened only as the replay nears them, so that those it skips cost nothing.
  void open_iteration() {
    if (std::ssize(storage_.slots_) < opened_ + size_) storage_.slots_.resize(opened_ + size_);
    slots_ = storage_.slots_.data();
    Slot* const slots = slots_ + opened_;
    const bool is_steady = iterations_opened_ >= graph_.longest_lag();
    const int* const steady = graph_.steady_waits().data();
    for (int task = 0; task < size_ && is_steady; ++task)
      slots[task] = {.missing = steady[task], .task = task};
    for (int task = 0; task < size_ && !is_steady; ++task) {
      const int missing = graph_.count_needed_waits(task, iterations_opened_);
      slots[task] = {.missing = missing, .task = task};
      if (missing == 0) push({Duration(), static_cast<int>(opened_ + task), task});
    }
    opened_ += size_;
    ++iterations_opened_;
  }

  /// No instance will be ready before the next one is, so all earlier times count alike.
  void take_snapshot(Snapshot& snapshot, std::int64_t first_waiting) const {
    const Ready origin = snapshot.origin = peek();
    const int meshes = overlaps_.size();
    snapshot.length = 1 + meshes + 2 * (opened_ - first_waiting);
    if (std::ssize(snapshot.state) < snapshot.length) snapshot.state.resize(snapshot.length);
    const auto ahead = [&](Duration time) { return (later(time, origin.time) - origin.time).count(); };
    std::int64_t* out = snapshot.state.data();
    *out++ = first_waiting - origin.instance;
    *out++ = ahead(latest_end_);
    for (int mesh = 1; mesh < meshes; ++mesh) *out++ = ahead(booked_[mesh]);
    for (std::int64_t instance = first_waiting; instance < opened_; ++instance) {
      *out++ = slots_[instance].missing;
      *out++ = ahead(slots_[instance].ready);
    }
  }

  Dispatcher& storage_;
  const TaskGraph& graph_;
  const Overlaps& overlaps_;
  const Task* tasks_;
  int size_;
  std::int64_t reach_;  ///< How far ahead of an instance its waiters can be, in whole iterations.
  std::int64_t limit_;  ///< Instances to replay.
  Slot* slots_ = nullptr;
  Ready* ready_ = nullptr;
  Duration* booked_ = nullptr;
  const Overlaps::Selector** selectors_ = nullptr;
  int waiting_ = 0;
  int iterations_opened_ = 0;
  std::int64_t opened_ = 0;
  std::int64_t beyond_dispatched_ = 0;
  Duration latest_end_{};
};

Duration Dispatcher::replay(const Job& job, int iterations, const InstanceObserver& observe) {
  const int tasks = job.graph.size();
  Run<false> run(*this, job, iterations);
  while (!run.is_over()) {
    run.dispatch_next([&](int instance, Duration ready, Duration start, Duration end) {
      observe({instance % tasks, instance / tasks, ready, start, end});
    });
  }
  return run.latest_end();
}

[[gnu::flatten]] Duration Dispatcher::makespan(const Job& job, int iterations) {
  const auto finish = [](auto run) {
    const Duration skipped = run.skip_repeats();
    while (!run.is_over()) run.dispatch_next([](auto...) {});
    return run.latest_end() + skipped;
  };
  return is_small(job) ? finish(Run<true>(*this, job, iterations))
                       : finish(Run<false>(*this, job, iterations));
}

}  // namespace sim
