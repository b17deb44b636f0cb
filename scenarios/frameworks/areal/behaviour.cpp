// What AReaL does, by release. docs/memory.md and docs/time.md have the tables.
#include "scenarios/frameworks/areal/behaviour.h"

namespace sim::areal {

void behave(const RunningRpc& rpc, Behaviour& behaviour) {
  behaviour.engine.routing = Routing::round_robin;  // See api/cli_args.py.
  // It asks vLLM to sleep without naming a level, which means level 1: see engine/vllm_remote.py.
  if (rpc.is_on(Backend::vllm)) behaviour.host.offloaded_weights = rpc.parked_engine();
  if (is_engine(rpc.execution.backend)) return;
  // Before 0.4 its layers and schedules are ReaLHF's, not Megatron's: see realhf/impl/model.
  if (!rpc.from({0, 4})) behaviour.layout = {};

  // utils/functional/vocab_parallel.py works on slices, and training keeps each one's log-softmax and
  // exponential.
  PassBehaviour& pass = behaviour.pass;
  pass.computes_entropy = rpc.trains();
  pass.loss = rpc.is_on(Backend::fsdp) ? Loss().entropy_saving(2).fused_cross_entropy()
                                       : Loss().upcast().entropy_saving(2).cross_entropy();
  pass.overlaps_dp = rpc.is_on(Backend::fsdp);  // Megatron's overlap_grad_reduce is off in api/cli_args.py.
  pass.optimizer_copies_shards = false;
  behaviour.host.offloaded_gradients = {.exact = 1};  // utils/offload.py copies out all that is live.
}

}  // namespace sim::areal
