#pragma once

#include "sim/plan/result.h"
#include "sim/search/objective.h"
#include "sim/search/space/space.h"

namespace sim::search {

/// A placement holds an execution for each RPC of the scenario. That of a host RPC is not used.
using Placement = std::vector<Execution>;

/// A proposal is a placed scenario, replayed afresh as `sim run` would.
struct Proposal {
  Scenario scenario;
  Result result;
  std::string tightest_task;  ///< A device has the least room during this task.
  Placement placement;        ///< It has the devices' numbers from before any nodes were dropped.
  double cost = 0;            ///< It has the units of Score::cost. A stream's is that of its steady steps.
};

/// Says whether the job fits and leaves this share of every device free.
bool leaves_room(const Result& result, double margin);

Placement placement_of(const Space& space, const Picks& picks);
/// Gives the scenario with this placement, and nothing left for a search. Under gpu-hours or cost, its
/// cluster has only the nodes that are paid for.
Scenario placed_by(Scenario scenario, const Placement& placement, Objective objective);

/// Returns nothing if the placement cannot be replayed.
std::optional<Proposal> replayed(const Scenario& scenario, Objective objective);
/// The same for another placement of the scenario,
std::optional<Proposal> proposal_of(const Scenario& scenario, const Placement& placement,
                                    Objective objective);
/// and for a plan, which may be empty.
std::optional<Proposal> proposal_of(const Space& space, const Picks& picks, Objective objective);

}  // namespace sim::search
