#include "scenarios/frameworks/common/roles.h"

#include "scenarios/rpc_graph.h"

namespace sim {

Roles::Roles(const Scenario& scenario) {
  const RpcGraph graph(scenario);
  const auto generator = std::find_if(scenario.rpcs.begin(), scenario.rpcs.end(),
                                      [](const Rpc& rpc) { return rpc.type == RpcType::generate; });
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.type == RpcType::host) continue;
    const ModelShape& shape = scenario.shape_of(rpc);
    const bool is_actor = generator != scenario.rpcs.end() && rpc.model == generator->model;
    const bool is_trained = graph.trainer_of(rpc.model) >= 0;
    const Rpc** role = nullptr;
    if (rpc.type == RpcType::generate) {
      role = generate == nullptr ? &generate : (is_actor ? &generate_baseline : nullptr);
    } else if (rpc.type == RpcType::train) {
      role = is_actor ? &train : &train_critic;
    } else if (is_actor) {
      // Under LoRA the actor is its own reference.
      role = shape.lora_rank > 0 && (old_log_prob != nullptr || rpc.name.starts_with("ref")) ? &ref_log_prob
                                                                                             : &old_log_prob;
    } else {
      role = is_trained ? &values : (shape.head == Head::value ? &reward : &ref_log_prob);
    }
    if (role != nullptr && *role == nullptr) {
      *role = &rpc;
    } else {
      others.push_back(&rpc);
    }
  }
}

}  // namespace sim
