#include "sim/plan/evaluator.h"

namespace sim {
namespace {

/// A little under 2^62 ns: 146 years.
constexpr double kLongestReplay = 4.6e18;
constexpr std::size_t kMostStepsKept = 4096;
constexpr int kIterationsOfAStretch = 32;
constexpr int kSyncModes = names_of(SyncMode{}).size();

}  // namespace

Evaluator::Evaluator(const Scenario& scenario, const Costing& costing)
    : scenario_(scenario), costing_(costing), rpc_graph_(scenario), sync_costs_(scenario, costing) {}

void Evaluator::find_step() {
  modes_.resize(copies_.size());
  for (int copy = 0; copy < copies_.size(); ++copy) {
    modes_[copy] =
        copies_.is_follower(copy) ? plan_[copies_[copy].first_rpc].costed->sync.mode : SyncMode::push;
  }
  step_key_.resize(plan_.size());
  bool is_as_before = step_ != nullptr;
  for (int rpc = 0; rpc < std::ssize(plan_); ++rpc) {
    const int copy = copies_.copy_of(rpc);
    const int key = copy < 0 ? copy : kSyncModes * copy + static_cast<int>(modes_[copy]);
    is_as_before &= step_key_[rpc] == key;
    step_key_[rpc] = key;
  }
  if (is_as_before) return;
  auto found = steps_.find(step_key_);
  if (found == steps_.end()) {
    if (steps_.size() == kMostStepsKept) steps_.clear();
    found = steps_.emplace(step_key_, build_step_graph(scenario_, rpc_graph_, copies_, modes_)).first;
  }
  step_ = &found->second;
}

/// Says whether a policy is trained in this RPC's place and grid, and keeps its weights there.
bool Evaluator::has_a_lender(const PlanEntry& borrower) const {
  const auto place_of = [](const PlanEntry& planned) {
    const Execution& e = planned.costed->execution;
    return std::tuple(planned.first_device, planned.costed->mesh_shape, e.backend, e.tp, e.pp, e.ep);
  };
  for (int index = 0; index < copies_.size(); ++index) {
    const Copy& copy = copies_[index];
    if (copy.master == index && !copy.offload.contains(ModelState::weights) &&
        scenario_.models[copy.model].shape.head == Head::lm &&
        place_of(plan_[copy.owner]) == place_of(borrower))
      return true;
  }
  return false;
}

void Evaluator::find_residences() {
  residences_.resize(copies_.size());
  for (int index = 0; index < copies_.size(); ++index) {
    const Copy& copy = copies_[index];
    Residence& residence = residences_[index] = {};
    if (plan_[copy.owner].costed->cost.frees_gradients) residence.away.insert(StaticPart::gradients);
    if (copy.offload.empty()) continue;
    if (copy.offload.contains(ModelState::weights)) residence.away.insert(StaticPart::weights);
    if (copy.offload.contains(ModelState::gradients)) residence.away.insert(StaticPart::gradients);
    if (copy.offload.contains(ModelState::optimizer)) residence.away.insert(StaticPart::optimizer);
    if (copy.offload == kOffloadAll) residence.away.insert(StaticPart::pool);
    const CostedExecution& first = *plan_[copy.first_rpc].costed;
    residence.sleeps = copy.offload.contains(ModelState::weights) && first.estimated &&
                       is_engine(first.execution.backend) && copies_.is_follower(index);
    residence.drops_weights = residence.sleeps && !first.cost.keeps_weights_on_host;
    residence.is_swapped_in = first.cost.borrows_buffers && copy.offload.contains(ModelState::weights) &&
                              has_a_lender(plan_[copy.first_rpc]);
  }
}

inline int Evaluator::mesh_of(const PlanEntry& planned) {
  const CostedExecution& costed = *planned.costed;
  const DeviceRun extent{planned.first_device, planned.first_device + costed.width};
  PlacedMesh* const meshes = meshes_.data();
  // Among few, finding equal meshes would cost more than it saves.
  for (int known = 1; known < overlaps_.size() && std::ssize(plan_) >= Overlaps::kFew; ++known) {
    if (meshes[known].extent == extent && meshes[known].costed->mesh_shape == costed.mesh_shape) return known;
  }
  meshes[overlaps_.size()] = {&costed, extent};
  has_gaps_ |= costed.is_scattered;
  if (has_gaps_) {
    return overlaps_.add_mesh([&](int known) {
      return costed.execution.mesh.overlaps(meshes[known].costed->execution.mesh,
                                            meshes[known].extent.first - extent.first);
    });
  }
  return overlaps_.add_mesh([&](int known) {
    return std::max(extent.first, meshes[known].extent.first) <
           std::min(extent.end, meshes[known].extent.end);
  });
}

/// Bringing what is needed of the RPC's copy from the host, and taking it back.
inline Duration Evaluator::loading(int rpc, bool with_optimizer) const {
  const Residence& residence = residences_[copies_.copy_of(rpc)];
  const CostedExecution& costed = *plan_[rpc].costed;
  Duration time{};
  if (residence.away.contains(StaticPart::weights) && !residence.drops_weights) time += costed.moving_weights;
  // A swap is three transfers, not two: the trainer's weights leave, these arrive, and the trainer's return.
  if (residence.is_swapped_in) time += costed.moving_weights / 2;
  if (with_optimizer && residence.away.contains(StaticPart::optimizer)) time += costed.moving_optimizer;
  return time;
}

bool Evaluator::load_sync(int task, EstimatedSyncs syncs) {
  const auto [kind, named, trainer] = step_->tasks[task];
  const PlanEntry& follower = plan_[named];
  const PlanEntry& master = plan_[trainer];
  const std::optional<Duration>& given = follower.costed->sync.time;
  const bool both_estimated = follower.costed->estimated && master.costed->estimated;
  tasks_[task] = {given.value_or(Duration()), tasks_[trainer].mesh, tasks_[named].mesh};
  buckets_[task] = {};
  if (given && !both_estimated) return true;

  const int model = scenario_.rpcs[named].model;
  std::optional<SyncCost> cost = SyncCost();
  if (syncs == EstimatedSyncs::counted)
    cost = kind == TaskKind::sync ? sync_costs_.between(model, master, follower)
                                  : sync_costs_.between(model, follower, master);
  if (!cost) return false;
  if (both_estimated) buckets_[task] = cost->bucket;
  // A sleeping engine is woken once, and its readers pay for that.
  const bool follower_sleeps = residences_[copies_.copy_of(named)].sleeps;
  if (!given)
    tasks_[task].duration =
        cost->duration + loading(trainer, false) + (follower_sleeps ? Duration() : loading(named, false));
  return true;
}

Flaw Evaluator::load(std::span<const PlanEntry> plan, EstimatedSyncs syncs) {
  plan_ = plan;
  if (has_varied_tasks()) varied_.clear();
  copies_.assign(
      scenario_, [&](int rpc) { return plan[rpc].costed != nullptr; },
      [&](int a, int b) {
        return plan[a].costed->layout == plan[b].costed->layout &&
               plan[a].first_device == plan[b].first_device;
      },
      [&](int rpc) { return plan[rpc].offload; });
  find_step();
  if (!step_->cycle.empty()) return Flaw::cycle;
  if (step_->stale_round_trip) return Flaw::stale_round_trip;
  find_residences();

  const int rpcs = static_cast<int>(plan.size());
  tasks_.resize(step_->tasks.size());
  buckets_.resize(step_->tasks.size());
  meshes_.resize(rpcs + 1);
  has_gaps_ = false;
  overlaps_.reset(rpcs);
  for (int task = 0; task < rpcs; ++task) {
    if (const CostedExecution* costed = plan[task].costed) {
      tasks_[task] = {costed->duration + loading(task, step_->tasks[task].kind == TaskKind::train),
                      mesh_of(plan[task])};
    } else {
      tasks_[task] = {scenario_.rpcs[task].host_time};
    }
  }
  for (int task = rpcs, end = static_cast<int>(tasks_.size()); task < end; ++task) {
    if (!load_sync(task, syncs)) return Flaw::unknown_sync;
  }
  double one_iteration = 0;
  for (const Task& task : tasks_) one_iteration += static_cast<double>(task.duration.count());
  return one_iteration * scenario_.iterations < kLongestReplay ? Flaw::none : Flaw::too_long;
}

bool Evaluator::is_estimated(int task) const {
  const StepTask& which = step_->tasks[task];
  const CostedExecution* costed = plan_[which.rpc].costed;
  return costed != nullptr && (which.is_sync() ? !costed->sync.time : costed->estimated);
}

double Evaluator::stretch_of_step(double factor) {
  const int iterations = std::min(scenario_.iterations, kIterationsOfAStretch);
  const auto later_half = [&] { return Seconds(makespan(iterations) - makespan(iterations / 2)); };
  const Seconds usual = later_half();
  if (usual <= Seconds()) return 1;
  // Longer durations could overflow. Shortening all the others comes to the same, on another scale.
  const double scale = std::max(1.0, factor);
  std::vector<Task> unchanged = tasks_;
  for (int task = 0; task < std::ssize(tasks_); ++task)
    tasks_[task].duration =
        to_duration(Seconds(duration(task)) * ((is_estimated(task) ? factor : 1) / scale));
  const double stretch = scale * later_half() / usual;
  tasks_ = std::move(unchanged);
  // Shorter tasks can be dispatched in a worse order.
  return std::clamp(stretch, std::min(1.0, factor), scale);
}

HostLedger Evaluator::empty_host_ledger() const {
  const auto is_estimated = [](const PlanEntry& planned) {
    return planned.costed != nullptr && planned.costed->estimated;
  };
  return {scenario_.cluster,
          std::any_of(plan_.begin(), plan_.end(), is_estimated) ? costing_.host_limits() : HostLimits()};
}

Duration Evaluator::replay(int iterations, const InstanceObserver& observe) {
  if (!has_varied_tasks()) return dispatcher_.replay(job(), iterations, observe);
  // A task's instances are dispatched in order, so each can set the duration of the next.
  std::vector<Task> tasks = tasks_;
  const auto prepare = [&](int task, int iteration) {
    if (const auto own = varied_.find(task); own != varied_.end())
      tasks[task].duration = iteration < std::ssize(own->second) ? own->second[iteration] : duration(task);
  };
  for (const auto& [task, durations] : varied_) prepare(task, 0);
  return dispatcher_.replay({step_->graph, tasks, overlaps_}, iterations, [&](const Instance& instance) {
    prepare(instance.task, instance.iteration + 1);
    observe(instance);
  });
}

Seconds Evaluator::step_time(Duration whole_makespan) {
  const int half = scenario_.iterations / 2;
  const Duration first_half = has_varied_tasks() ? replay(half, [](const Instance&) {}) : makespan(half);
  return Seconds(whole_makespan - first_half) / (scenario_.iterations - half);
}

/// A batch that is long for one RPC is long for all, so the deviations of those that a step waits for add up.
/// Shortening each RPC by a little of its own shows which those are.
Seconds Evaluator::step_deviation() {
  constexpr double kLittle = 1.0 / 64;
  const int iterations = std::min(scenario_.iterations, 32);
  const auto step = [&] {
    const int half = iterations / 2;
    return Seconds(makespan(iterations) - makespan(half)) / (iterations - half);
  };
  const auto varies = [](const PlanEntry& entry) {
    return entry.costed != nullptr && entry.costed->cost.deviation > Seconds();
  };
  if (std::none_of(plan_.begin(), plan_.end(), varies)) return {};
  const Seconds usual = step();
  std::vector<Task> unchanged = tasks_;
  for (std::size_t rpc = 0; rpc < plan_.size(); ++rpc) {
    if (!varies(plan_[rpc])) continue;
    Duration& duration = tasks_[rpc].duration;
    duration -= std::min(duration / 2, to_duration(kLittle * plan_[rpc].costed->cost.deviation));
  }
  const Seconds shorter = step();
  tasks_ = std::move(unchanged);
  return std::max(Seconds(), (usual - shorter) / kLittle);
}

}  // namespace sim
