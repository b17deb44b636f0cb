// What prime-rl does, by release. docs/memory.md and docs/time.md have the tables.
#include "scenarios/frameworks/prime_rl/behaviour.h"

namespace sim::prime_rl {

void behave(const RunningRpc& rpc, Behaviour& behaviour) {
  if (is_engine(rpc.execution.backend)) return;
  // See trainer/rl/train.py and loss.py. The entropy is computed without a gradient, which costs no memory.
  PassBehaviour& pass = behaviour.pass;
  pass.loss = Loss()
                  .upcast()
                  .held_by_the_caller()
                  .copy()
                  .held_by_the_caller()
                  .compiled_entropy()
                  .fused_cross_entropy();
  // The fused head of trainer/models/layers/lm_head.py also tiles the vocabulary, so a slice has no whole
  // copies.
  if (rpc.execution.logits_chunk > 0) pass.loss = Loss().fused_cross_entropy();
  pass.expandable_segments = true;          // See utils/process.py.
  pass.compiles_layers = rpc.from({0, 7});  // See c5afcaa2e.
  pass.wraps_embedding_and_head = true;
  behaviour.host.offloaded_optimizer = {.pinned = 1};  // See trainer/optim.py.
}

}  // namespace sim::prime_rl
