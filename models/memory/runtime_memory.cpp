#include "models/memory/runtime_memory.h"

#include "models/zero.h"

namespace sim {
namespace {

/// NCCL allocates buffers for each group of ranks that is used. An engine's ranks are one group, which it
/// opens twice: through PyTorch, and through its own binding.
int communicators_of(const RpcSetup& setup) {
  const Execution& e = setup.execution;
  if (is_engine(e.backend)) return e.mesh.size() > e.dp ? 2 : 0;
  const int expert_replicas = e.ep > 1 ? ZeroSharding(e).expert_ranks() : 1;
  int groups = 0;
  for (const int ranks : {e.dp * e.cp, e.tp, e.cp, e.pp, e.ep, expert_replicas}) groups += ranks > 1 ? 1 : 0;
  return groups;
}

}  // namespace

RuntimeMemory::RuntimeMemory(const RpcSetup& setup)
    : context(setup.behaviour.engine.shares_a_process ? 0 : setup.constants.context_memory),
      libraries(setup.constants.runtime_memory),
      communicators(communicators_of(setup) * setup.constants.communicator_memory),
      graphs(is_engine(setup.execution.backend) && setup.execution.cuda_graph ? setup.constants.graph_memory
                                                                              : 0) {}

}  // namespace sim
