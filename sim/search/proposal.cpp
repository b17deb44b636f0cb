#include "sim/search/proposal.h"

#include <utility>

#include "sim/base/text.h"
#include "sim/plan/overflows.h"
#include "sim/stream/stream_result.h"
#include "topology/hostlist.h"

namespace sim::search {
namespace {

/// Drops the nodes that the placement does not pay for from the cluster.
Scenario on_fewest_nodes(Scenario scenario) {
  const Cluster whole = scenario.cluster;
  Bill bill(whole);
  for (const Execution* execution : placements_of(scenario)) {
    if (execution != nullptr) bill.add(execution->mesh, 0);
  }
  if (bill.devices() == 0) return scenario;
  const std::vector<std::string> names = whole.host_names();
  std::vector<int> shift_of_pool;
  scenario.cluster.pools.clear();
  for (int index = 0; index < std::ssize(whole.pools); ++index) {
    const int start = whole.devices_of(index).first_device();
    shift_of_pool.push_back(scenario.cluster.devices() - start);
    if (bill.nodes()[index] == 0) continue;
    Pool& pool = scenario.cluster.pools.emplace_back(whole.pools[index]);
    const bool shrinks = std::exchange(pool.nodes, bill.nodes()[index]) != pool.nodes;
    if (shrinks && !pool.hosts.empty())
      pool.hosts =
          fmt::format("{}", fmt::join(std::span(names).subspan(whole.locate(start).node, pool.nodes), ","));
  }
  for (Rpc& rpc : scenario.rpcs) {
    if (!rpc.placement) continue;
    std::vector<DeviceRun> runs;
    for (const int device : rpc.placement->mesh.devices()) {
      const int moved = device + shift_of_pool[whole.locate(device).pool];
      runs.push_back({moved, moved + 1});
    }
    rpc.placement->mesh = Mesh(std::move(runs));
  }
  return scenario;
}

}  // namespace

bool leaves_room(const Result& result, double margin) {
  return result.fits() &&
         std::all_of(result.groups.begin(), result.groups.end(), [&](const OverlapGroup& group) {
           return group.headroom().real() >= std::floor(margin * group.capacity.real());
         });
}

Placement placement_of(const Space& space, const Picks& picks) {
  Plan plan(space.scenario().rpcs.size());
  space.fill(picks, space.size(), plan);
  Placement placement;
  for (const PlanEntry& planned : plan)
    placement.push_back(planned.costed != nullptr ? planned.execution() : Execution());
  return placement;
}

Scenario placed_by(Scenario scenario, const Placement& placement, Objective objective) {
  for (std::size_t index = 0; index < placement.size(); ++index) {
    Rpc& rpc = scenario.rpcs[index];
    rpc.candidates.clear();
    rpc.limits.clear();
    if (rpc.type != RpcType::host) rpc.placement = placement[index];
  }
  return objective != Objective::time ? on_fewest_nodes(std::move(scenario)) : scenario;
}

std::optional<Proposal> replayed(const Scenario& scenario, Objective objective) {
  const Costing costing(scenario);
  const PlacedPlan placed(scenario, costing);
  Evaluator evaluator(scenario, costing);
  if (evaluator.load(placed.plan()) != Flaw::none) return std::nullopt;
  Proposal proposal{scenario, evaluate_job({.scenario = scenario}, evaluator)};
  const Result& result = proposal.result;
  if (result.fits()) proposal.result.overflows = find_overflows(evaluator);
  if (const int task = result.tightest().peak_task; task >= 0)
    proposal.tightest_task = task_name(scenario, evaluator.step().tasks[task]);
  // How long a stream takes to fill its queue says little about a run of any real length.
  const Duration time = result.stream ? to_duration(scenario.iterations * result.step) : result.makespan;
  double rate = 0;
  for (const Pool& pool : scenario.cluster.pools) rate += pool.devices() * rate_of(pool, objective);
  proposal.cost = static_cast<double>(time.count()) * (objective == Objective::time ? 1 : rate);
  return proposal;
}

std::optional<Proposal> proposal_of(const Scenario& scenario, const Placement& placement,
                                    Objective objective) {
  std::optional<Proposal> proposal = replayed(placed_by(scenario, placement, objective), objective);
  if (proposal) proposal->placement = placement;
  return proposal;
}

std::optional<Proposal> proposal_of(const Space& space, const Picks& picks, Objective objective) {
  return picks.empty() ? std::nullopt : proposal_of(space.scenario(), placement_of(space, picks), objective);
}

}  // namespace sim::search
