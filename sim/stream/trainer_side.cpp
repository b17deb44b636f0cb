#include "sim/stream/trainer_side.h"

#include "models/architecture/module_tree.h"
#include "models/estimate.h"

namespace sim {
namespace {

/// The parts add up to the whole exactly.
Duration part_of(Duration whole, int part, int parts) {
  return whole / parts + Duration(part < whole.count() % parts ? 1 : 0);
}

}  // namespace

TrainerSide::TrainerSide(const Evaluator& evaluator, int generate)
    : evaluator_(evaluator),
      generate_(generate),
      fetches_(evaluator.scenario().rpcs[generate].stream->fetches),
      totals_(evaluator.plan().size()) {
  const std::span<const PlanEntry> plan = evaluator.plan();
  for (const StepTask& task : evaluator.step().tasks) {
    if (task.is_sync() && task.rpc == generate) sync_ = static_cast<int>(meshes_.size());
    Mesh& mesh = meshes_.emplace_back(task.kind == TaskKind::host ? Mesh() : plan[task.rpc].execution().mesh);
    if (task.is_sync()) mesh = mesh.united(plan[task.trainer].execution().mesh);
  }
}

Duration TrainerSide::duration_of(int task, int part, const Draw& lengths) {
  if (evaluator_.step().tasks[task].is_sync()) return evaluator_.duration(task);
  if (!evaluator_.is_estimated(task)) {
    const Duration given = part_of(evaluator_.duration(task), part, fetches_);
    totals_[task][TimePart::given] += given;
    return given;
  }
  const PlanEntry& planned = evaluator_.plan()[task];
  const Execution execution = planned.execution();
  const Costing& costing = evaluator_.costing();
  const RpcSetup setup = costing.setup(task, execution);
  const Sequences fetched = costing.sequences_of(task).as_fetched(lengths, fetches_);
  const RpcCost cost = estimate_rpc(setup, build_tree(setup), fetched, nullptr, Wanted::time);
  const Duration loading = evaluator_.duration(task) - planned.costed->duration;
  totals_[task].add(cost.time);
  totals_[task][TimePart::loading] += loading;
  return cost.duration + loading;
}

/// As in the dispatcher, the task that is ready first goes next, and starts once its devices are free.
TrainerSide::Fetch TrainerSide::dispatch(int iteration, int part, const Draw& lengths, Duration start) {
  const StepGraph& step = evaluator_.step();
  std::vector<std::optional<Duration>> ends(step.tasks.size());
  ends[generate_] = start;
  std::vector<int> left;
  for (int task = 0; task < std::ssize(step.tasks); ++task) {
    const bool runs_now = !step.tasks[task].is_sync() || part == fetches_ - 1;
    if (runs_now && task != generate_ && task != sync_) left.push_back(task);
    // A reader that follows training gets its sync with the last fetch, and does not wait for it before.
    if (!runs_now) ends[task] = start;
  }
  const auto ready_time = [&](int task) {
    Duration ready = start;
    for (const Wait& wait : step.graph.waits_of(task)) {
      if (wait.lag == 0) ready = std::max(ready, ends[wait.on].value_or(Duration::max()));
    }
    return ready;
  };
  Fetch fetch{.end = start};
  const auto start_time = [&](int task) {
    Duration time = ready_time(task);
    for (const Instance& booked : fetch.instances) {
      if (meshes_[booked.task].overlaps(meshes_[task])) time = std::max(time, booked.end);
    }
    return time;
  };
  while (!left.empty()) {
    const auto next = std::ranges::min_element(left, {}, ready_time);
    const int task = *next;
    left.erase(next);
    const Duration begin = start_time(task);
    ends[task] = begin + duration_of(task, part, lengths);
    fetch.instances.push_back({task, iteration, ready_time(task), begin, *ends[task]});
    fetch.end = std::max(fetch.end, *ends[task]);
  }
  fetch.sync_ready = start_time(sync_);
  return fetch;
}

}  // namespace sim
