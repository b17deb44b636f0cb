#include "sim/search/answer.h"

#include <utility>

#include "scenarios/legal_layouts.h"
#include "sim/base/text.h"
#include "sim/plan/overflows.h"
#include "sim/search/root_bound.h"
#include "sim/search/strategies/built_in.h"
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

/// Returns nothing if the placement cannot be replayed.
std::optional<Proposal> replayed(const Scenario& scenario, Objective objective) {
  const Costing costing(scenario);
  const PlacedPlan placed(scenario, costing);
  Evaluator evaluator(scenario, costing);
  if (evaluator.load(placed.plan()) != Flaw::none) return std::nullopt;
  Proposal proposal{scenario, evaluate(evaluator)};
  if (proposal.result.fits()) proposal.result.overflows = find_overflows(evaluator);
  if (const int task = proposal.result.tightest().peak_task; task >= 0)
    proposal.tightest_task = task_name(scenario, evaluator.step().tasks[task]);
  proposal.cost = static_cast<double>(proposal.result.makespan.count()) *
                  (objective == Objective::time ? 1 : scenario.cluster.devices());
  return proposal;
}

std::optional<Proposal> proposal_of(const Space& space, const Picks& picks, Objective objective) {
  if (picks.empty()) return std::nullopt;
  Plan plan(space.scenario().rpcs.size());
  space.fill(picks, space.size(), plan);
  Scenario scenario = with_plan(space.scenario(), plan);
  return replayed(
      objective == Objective::gpu_hours ? on_fewest_nodes(std::move(scenario)) : std::move(scenario),
      objective);
}

bool leaves_room(const Result& result, double margin) {
  return result.fits() &&
         std::all_of(result.groups.begin(), result.groups.end(), [&](const OverlapGroup& group) {
           return group.headroom().real() >= std::floor(margin * group.capacity.real());
         });
}

/// Where there is nothing to search, or no time to, the scenario's own placement is the only plan.
void settle_for_own(Answer& answer, const SearchSettings& settings, Status status) {
  if (!answer.own) return;
  if (!leaves_room(answer.own->result, settings.margin)) {
    answer.nearest = answer.own;
    return;
  }
  answer.plans = {*answer.own};
  answer.status = status;
  if (status == Status::optimal) answer.lower_bound = answer.own->cost;
}

void run_strategy(const Space& space, const Strategy& strategy, const SearchSettings& settings,
                  Answer& answer) {
  const auto started = std::chrono::steady_clock::now();
  const Objective objective = settings.run.objective;
  Runner greedy(space, {.objective = objective, .interrupted = settings.run.interrupted}, 0);
  greedy.run(kGreedy);
  answer.baseline = proposal_of(space, greedy.best(), objective);

  Runner runner(space, settings.run, root_bound(space, objective));
  const std::optional<Picks> own = space.own_picks();
  if (answer.own && (!own || runner.offer(*own).cost == kNever)) {
    const std::string why = why_not_launchable(space.scenario());
    answer.notes.push_back(
        fmt::format("your placement is not among the plans searched, so it may be faster: {}",
                    why.empty() ? "search.candidates leaves it out" : why));
  }
  if (!greedy.best().empty()) runner.offer(greedy.best());
  answer.costing_time += std::chrono::steady_clock::now() - started;
  runner.run(strategy);

  for (const ScoredPicks& leader : runner.leaderboard().leaders()) {
    answer.plans.push_back(proposal_of(space, leader.picks, objective).value());
    if (answer.plans.back().cost != leader.score.cost || !answer.plans.back().result.fits())
      throw std::logic_error("a plan replays to another result than the search found");
  }
  if (answer.plans.empty()) answer.nearest = proposal_of(space, runner.best(), objective);
  const double best = answer.plans.empty() ? kNever : answer.plans.front().cost;
  answer.lower_bound = std::min(runner.lower_bound(), best);
  if (answer.plans.empty()) {
    answer.status = answer.lower_bound == kNever ? Status::infeasible : Status::not_found;
  } else {
    answer.status = answer.lower_bound == best ? Status::optimal : Status::feasible;
  }
  answer.evaluations = runner.evaluations();
  answer.search_time = runner.elapsed();
  if (runner.met_unknown_sync() || greedy.met_unknown_sync())
    answer.notes.emplace_back(
        "some plans were passed over: they need a sync whose time is not given and cannot be estimated");
}

}  // namespace

Answer find_best(const Scenario& scenario, const Strategy& strategy, const SearchSettings& settings) {
  const auto started = std::chrono::steady_clock::now();
  Answer answer;
  if (scenario.is_placed() && has_legal_placement(scenario)) {
    Scenario own = scenario;
    for (Rpc& rpc : own.rpcs) rpc.candidates.clear();
    answer.own = replayed(own, settings.run.objective);
  }
  const Costing costing(scenario);
  const Space space(scenario, costing,
                    {settings.kept, settings.margin, settings.run.threads, settings.run.interrupted});
  answer.layouts = space.layout_count();
  answer.costing_time = std::chrono::steady_clock::now() - started;
  if (settings.run.interrupted != nullptr && *settings.run.interrupted) {
    settle_for_own(answer, settings, Status::feasible);
  } else if (space.size() == 0) {
    settle_for_own(answer, settings, Status::optimal);
  } else if (const std::optional<int> stranded = space.stranded_rpc()) {
    answer.status = Status::infeasible;
    answer.lower_bound = kNever;
    answer.notes.push_back(
        fmt::format("{} has no legal execution that {} can launch", space.rpcs()[*stranded].name,
                    scenario.framework->is_bare() ? "its backend" : scenario.framework->name));
  } else {
    run_strategy(space, strategy, settings, answer);
  }
  return answer;
}

}  // namespace sim::search
