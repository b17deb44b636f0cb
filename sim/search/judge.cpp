#include "sim/search/judge.h"

#include "sim/search/space/templates.h"

namespace sim::search {
namespace {

/// A later RPC can still change a model's costs. By joining a copy it may become the RPC whose sync setting
/// the copy takes, and a listed one may keep the copy from being offloaded.
std::vector<int> find_settled_at(const Space& space) {
  const Scenario& scenario = space.scenario();
  std::vector<int> rpcs_to_last(scenario.models.size());
  std::vector<bool> is_uneven(scenario.models.size());
  std::map<std::pair<int, Backend>, SyncSetting> syncs;
  for (int rpc = 0; rpc < space.size(); ++rpc) {
    const int model = space.rpcs()[rpc].model;
    rpcs_to_last[model] = rpc + 1;
    if (space.rpcs()[rpc].listed) {
      is_uneven[model] = true;
    } else if (const int index = space.scenario_index(rpc); scenario.rpcs[index].type != RpcType::train) {
      const Execution base = template_for(scenario, index);
      if (scenario.rpcs[index].limit_on("sync") != nullptr ||
          syncs.try_emplace({model, base.backend}, base.sync).first->second != base.sync)
        is_uneven[model] = true;
    }
  }
  for (std::size_t model = 0; model < is_uneven.size(); ++model) {
    if (!is_uneven[model]) rpcs_to_last[model] = 0;
  }
  for (int rpc = 0; rpc < space.size(); ++rpc) {
    int& settled_at = rpcs_to_last[space.rpcs()[rpc].model];
    settled_at = std::max(settled_at, space.offload_is_settled_at(rpc));
  }
  return rpcs_to_last;
}

}  // namespace

Judge::Judge(const Space& space, Objective objective)
    : space_(space),
      scenario_(space.scenario()),
      objective_(objective),
      streaming_(scenario_.streaming_rpc()),
      plan_(scenario_.rpcs.size()),
      scorer_(scenario_, space.costing(), objective, space.margin()),
      schedule_bound_(scenario_, objective),
      settled_at_(find_settled_at(space)) {
  scorer_.load(plan_);
  without_syncs_ = scorer_.evaluator().step();
  for (const Candidates& candidates : space.rpcs()) {
    Demand& least = least_demands_.emplace_back(Demand{kNever, kNever, candidates.shapes.front().devices});
    for (const Shape& shape : candidates.shapes) {
      least.time = std::min(least.time, shape.layouts.front().least_ns);
      least.area = std::min(least.area, shape.layouts.front().least_ns * shape.devices);
    }
  }
}

void Judge::check(const Picks& picks) const {
  if (std::ssize(picks) != space_.size())
    throw std::out_of_range(
        fmt::format("the strategy gave {} picks for {} RPCs", picks.size(), space_.size()));
  for (int rpc = 0; rpc < space_.size(); ++rpc) space_.check(rpc, picks[rpc]);
}

/// A stream runs beside the other RPCs, so each side bounds the job by itself.
double Judge::bound_of_demands(const StepGraph& step) {
  if (!streaming_) return schedule_bound_.cost(step, demands_);
  Demand& stream = demands_[*streaming_];
  const double generating =
      scenario_.iterations *
      (objective_ == Objective::time ? stream.time : stream.area * least_rate(scenario_.cluster, objective_));
  stream.time = stream.area = 0;
  return std::max(generating, schedule_bound_.cost(step, demands_));
}

Score Judge::evaluate(const Picks& picks, EstimatedSyncs syncs, double enough) {
  check(picks);
  if (std::any_of(picks.begin(), picks.end(), [](const Pick& pick) { return pick.variant == Pick::kOpen; }))
    throw std::out_of_range("the strategy evaluated a plan that is not complete");
  if (!space_.keeps_ties(picks) || !space_.fill(picks, space_.size(), plan_) || !scorer_.load(plan_, syncs))
    return {};
  const double cost = scorer_.cost();
  return {cost, cost > enough ? 0 : scorer_.overflow()};
}

Demand Judge::demand_of(const Picks& partial, int rpc) const {
  const Pick& pick = partial[rpc];
  const Candidates& candidates = space_.rpcs()[rpc];
  const int leader = candidates.mesh_leader;
  const Mesh* mesh = nullptr;
  if (pick.shape == Pick::kOpen && leader >= 0 && partial[leader].shape != Pick::kOpen) {
    // The RPC will be on its leader's mesh.
    mesh = &space_.mesh(leader, partial[leader].shape);
    double least = kNever;
    auto shape = std::partition_point(candidates.shapes.begin(), candidates.shapes.end(),
                                      [&](const Shape& one) { return one.devices < mesh->size(); });
    for (; shape != candidates.shapes.end() && shape->devices == mesh->size(); ++shape)
      least = std::min(least, shape->layouts.front().least_ns);
    const int first = partial[leader].first_device;
    return {least, least * mesh->size(), mesh->size(), first == Pick::kOpen ? nullptr : mesh, first};
  }
  if (pick.shape == Pick::kOpen) return least_demands_[rpc];
  const Shape& shape = candidates.shapes[pick.shape];
  const int variant = space_.variant_that_goes(partial, rpc);
  const double time = variant == Pick::kOpen ? shape.layouts[std::max(pick.layout, 0)].least_ns
                                             : space_.variants(rpc, pick)[variant].time_ns;
  if (pick.first_device != Pick::kOpen) mesh = &space_.mesh(rpc, pick.shape);
  return {time, time * shape.devices, shape.devices, mesh, pick.first_device};
}

bool Judge::fill_settled_models(const Picks& partial, int decided) {
  if (!space_.fill(partial, decided, plan_)) return false;
  for (int rpc = 0; rpc < space_.size(); ++rpc) {
    if (rpc >= decided || decided < settled_at_[space_.rpcs()[rpc].model])
      plan_[space_.scenario_index(rpc)] = {};
  }
  return true;
}

/// The first bound uses only the RPCs' own times, which needs no sync estimated. If that is not enough, a
/// second adds the syncs, the loading and the memory of the RPCs that are decided.
double Judge::bound(const Picks& partial, double enough) {
  check(partial);
  if (!space_.keeps_ties(partial)) return kNever;
  demands_.resize(plan_.size());
  for (std::size_t rpc = 0; rpc < plan_.size(); ++rpc)
    demands_[rpc] = {.time = static_cast<double>(scenario_.rpcs[rpc].host_time.count())};
  int decided = 0;
  for (int rpc = 0; rpc < space_.size(); ++rpc) {
    const auto& demand = demands_[space_.scenario_index(rpc)] = demand_of(partial, rpc);
    if (demand.time == kNever) return kNever;
    if (decided == rpc && partial[rpc].variant != Pick::kOpen) ++decided;
  }
  const double rough = bound_of_demands(without_syncs_);
  if (rough >= enough || decided == 0) return rough;

  if (!fill_settled_models(partial, decided) || !scorer_.load(plan_) || scorer_.overflow() > 0) return kNever;
  const Evaluator& evaluator = scorer_.evaluator();
  const std::vector<StepTask>& tasks = evaluator.step().tasks;
  demands_.resize(tasks.size());
  for (int task = 0; task < std::ssize(tasks); ++task) {
    Demand& demand = demands_[task];
    if (plan_[tasks[task].rpc].costed == nullptr) continue;
    if (tasks[task].is_sync())
      demand = {.devices =
                    std::max(demands_[tasks[task].rpc].devices, demands_[tasks[task].trainer].devices)};
    demand.time = static_cast<double>(evaluator.duration(task).count());
    demand.area = demand.time * demand.devices;
  }
  return bound_of_demands(evaluator.step());
}

}  // namespace sim::search
