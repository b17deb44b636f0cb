#include "sim/search/schedule_bound.h"

#include <map>
#include <ranges>
#include <utility>

namespace sim::search {
namespace {

constexpr double kUnreached = -std::numeric_limits<double>::infinity();
constexpr int kAnyTask = -1;

}  // namespace

bool Demand::covers_with_gaps(int device) const {
  return std::any_of(mesh->runs().begin(), mesh->runs().end(), [&](const DeviceRun& run) {
    return device - first_device >= run.first && device - first_device < run.end;
  });
}

ScheduleBound::ScheduleBound(const Scenario& scenario, Objective objective)
    : scenario_(scenario),
      objective_(objective),
      devices_(scenario.cluster.devices()),
      bill_(scenario.cluster),
      stages_ahead_of_(scenario.rpcs.size()) {
  for (std::size_t rpc = 0; rpc < scenario.rpcs.size(); ++rpc) {
    std::map<int, std::vector<int>> parents_after;
    for (const int parent : scenario.rpcs[rpc].after) {
      for (const int grandparent : scenario.rpcs[parent].after) parents_after[grandparent].push_back(parent);
    }
    for (auto& [before, members] : parents_after) {
      std::sort(members.begin(), members.end());
      members.erase(std::unique(members.begin(), members.end()), members.end());
      if (members.size() > 1) stages_ahead_of_[rpc].push_back({before, std::move(members)});
    }
  }
}

/// The members share the cluster, and those on one device take turns:
///   t = max(sum of areas / devices, most time that they need of one device)
double ScheduleBound::time_to_run(std::span<const int> members) const {
  double area = 0;
  double longest = 0;
  for (const int member : members) {
    area += demands_[member].area;
    if (demands_[member].mesh == nullptr) continue;
    double in_turn = 0;
    for (const int other : members)
      in_turn += demands_[other].covers(demands_[member].first_device) ? demands_[other].time : 0;
    longest = std::max(longest, in_turn);
  }
  return std::max(longest, std::floor(area / devices_));
}

/// Finds each task's earliest end, counted from the start of task `from` or of the iteration:
///   end = time + max(end of each task waited for, end before each stage + the stage's time)
void ScheduleBound::find_ends(int from, std::vector<double>& ends) const {
  ends.resize(demands_.size());
  for (const int task : step_->graph.order()) {
    double start = from == kAnyTask || from == task ? 0 : kUnreached;
    for (const Wait& wait : step_->graph.waits_of(task)) {
      if (wait.lag == 0) start = std::max(start, ends[wait.on]);
    }
    if (task < std::ssize(stages_ahead_of_)) {
      for (const Stage& stage : stages_ahead_of_[task])
        start = std::max(start, ends[stage.before] + stage.least_time);
    }
    ends[task] = start + demands_[task].time;
  }
}

/// Works backward through one iteration:
///   tail = max(time + tail of each task that waits for this one, after any stage between them)
void ScheduleBound::find_tails() {
  tails_.assign(demands_.size(), 0);
  const std::span<const int> order = step_->graph.order();
  for (const int task : std::views::reverse(order)) {
    const double rest = demands_[task].time + tails_[task];
    for (const Wait& wait : step_->graph.waits_of(task)) {
      if (wait.lag == 0) tails_[wait.on] = std::max(tails_[wait.on], rest);
    }
    if (task >= std::ssize(stages_ahead_of_)) continue;
    for (const Stage& stage : stages_ahead_of_[task])
      tails_[stage.before] = std::max(tails_[stage.before], stage.least_time + rest);
  }
}

/// A path can reach a task, go round one loop of waits back to it as often as the N iterations allow, and
/// then leave. A loop spans `lag` iterations:
///   t = end + floor((N - 1) / lag) x loop + tail
double ScheduleBound::longest_cycle() {
  double longest = 0;
  for (int task = 0; task < std::ssize(demands_); ++task) {
    double in_loops = 0;
    bool has_ends = false;
    for (const Wait& wait : step_->graph.waits_of(task)) {
      if (wait.lag == 0) continue;
      if (wait.on != task && !std::exchange(has_ends, true)) find_ends(task, ends_in_cycle_);
      const double loop = wait.on == task ? demands_[task].time : ends_in_cycle_[wait.on];
      const int rounds = (scenario_.iterations - 1) / wait.lag;
      if (loop > 0) in_loops = std::max(in_loops, rounds * loop);
    }
    longest = std::max(longest, ends_[task] + in_loops + tails_[task]);
  }
  return longest;
}

/// A device must run all its tasks N times. It cannot start before the earliest of them, and the shortest
/// tail still follows:
///   t = least start + N x sum of times + least tail
double ScheduleBound::busiest_devices() const {
  double longest = 0;
  int last_device = -1;
  for (const Demand& witness : demands_.first(scenario_.rpcs.size())) {
    if (witness.mesh == nullptr || std::exchange(last_device, witness.first_device) == witness.first_device)
      continue;
    double busy = 0;
    double head = std::numeric_limits<double>::max();
    double tail = head;
    for (int task = 0; task < std::ssize(demands_); ++task) {
      const StepTask& what = step_->tasks[task];
      if (!demands_[what.rpc].covers(last_device) &&
          !(what.is_sync() && demands_[what.trainer].covers(last_device)))
        continue;
      busy += demands_[task].time;
      head = std::min(head, ends_[task] - demands_[task].time);
      tail = std::min(tail, tails_[task]);
    }
    longest = std::max(longest, head + scenario_.iterations * busy + tail);
  }
  return longest;
}

/// With `area` summed over all tasks and iterations:
///   makespan  >= max(longest cycle, busiest device, area / devices)
///   GPU time  >= max(area, makespan x devices paid for)
/// Money is bounded alike, with the least price for the devices that are not yet chosen.
double ScheduleBound::cost(const StepGraph& step, std::span<const Demand> demands) {
  step_ = &step;
  demands_ = demands;
  for (std::vector<Stage>& stages : stages_ahead_of_) {
    for (Stage& stage : stages) stage.least_time = time_to_run(stage.members);
  }
  find_ends(kAnyTask, ends_);
  find_tails();
  double area = 0;
  for (const Demand& demand : demands) area += scenario_.iterations * demand.area;
  const double makespan = std::max({longest_cycle(), busiest_devices(), std::floor(area / devices_)});
  if (objective_ == Objective::time) return makespan;

  bill_.clear();
  int paid_for = 0;
  for (const Demand& demand : demands) {
    paid_for = std::max(paid_for, demand.devices);
    if (demand.mesh != nullptr) bill_.add(*demand.mesh, demand.first_device);
  }
  const double cheapest = least_rate(scenario_.cluster, objective_);
  return std::max(area * cheapest,
                  makespan * std::max(std::max(1, paid_for) * cheapest, bill_.rate(objective_)));
}

}  // namespace sim::search
