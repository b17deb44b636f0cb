#include "scenarios/copies.h"

namespace sim {

Copies::Copies(const Scenario& scenario) {
  const std::vector<const Execution*> executions = placements_of(scenario);
  assign(
      scenario, [&](int rpc) { return executions[rpc] != nullptr; },
      [&](int a, int b) {
        return share_a_copy(*executions[a], *executions[b], scenario.shape_of(scenario.rpcs[a]));
      },
      [&](int rpc) { return executions[rpc]->offload; });
}

std::vector<const Execution*> placements_of(const Scenario& scenario) {
  std::vector<const Execution*> executions;
  executions.reserve(scenario.rpcs.size());
  for (const Rpc& rpc : scenario.rpcs) executions.push_back(rpc.placement ? &*rpc.placement : nullptr);
  return executions;
}

}  // namespace sim
