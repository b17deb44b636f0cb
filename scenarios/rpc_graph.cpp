#include "scenarios/rpc_graph.h"

namespace sim {

RpcGraph::RpcGraph(const Scenario& scenario)
    : ancestors_(scenario.rpcs.size(), std::vector<bool>(scenario.rpcs.size())),
      trainers_(scenario.models.size(), -1),
      lags_(scenario.rpcs.size(), -1) {
  const std::vector<Rpc>& rpcs = scenario.rpcs;
  std::vector<int> to_visit;
  for (int rpc = 0; rpc < std::ssize(rpcs); ++rpc) {
    if (rpcs[rpc].type == RpcType::train) trainers_[rpcs[rpc].model] = rpc;
    to_visit = {rpc};
    while (!to_visit.empty()) {
      const int visited = to_visit.back();
      to_visit.pop_back();
      for (const int earlier : rpcs[visited].after) {
        if (!ancestors_[rpc][earlier]) to_visit.push_back(earlier);
        ancestors_[rpc][earlier] = true;
      }
    }
  }
  for (int rpc = 0; rpc < std::ssize(rpcs); ++rpc) {
    if (rpcs[rpc].type != RpcType::generate && rpcs[rpc].type != RpcType::infer) continue;
    if (const int trainer = trainers_[rpcs[rpc].model]; trainer >= 0) {
      lags_[rpc] = follows(rpc, trainer) ? 0 : 1 + rpcs[rpc].staleness;
    }
  }
}

}  // namespace sim
