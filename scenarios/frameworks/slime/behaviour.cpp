// What slime does, by release. docs/memory.md and docs/time.md have the tables.
#include "scenarios/frameworks/slime/behaviour.h"

namespace sim::slime {

void behave(const RunningRpc& rpc, Behaviour& behaviour) {
  // See build_dp_schedule in utils/dp_schedule.py. Earlier releases do not check the count.
  behaviour.layout.runs_long_sequences_alone = true;
  if (rpc.trains() && rpc.from({0, 3})) behaviour.layout.micro_batch = MicroBatchRule::equal_counts;
  // SGLang's router balances by load: see backends/sglang_utils/arguments.py.
  behaviour.engine.routing = Routing::least_loaded;
  behaviour.padded_batches = 0;  // Samples travel as lists of their own lengths: see ray/rollout.py.
  if (is_engine(rpc.execution.backend)) return;

  // See utils/ppo_utils.py. Before 6a0ee15 training differentiates the entropy even if its coefficient is 0.
  PassBehaviour& pass = behaviour.pass;
  pass.computes_entropy = rpc.trains() && !rpc.from({0, 3, 1});
  pass.loss = rpc.from({0, 3, 1})
                  ? Loss().upcast().entropy_keeping(1).clone().cross_entropy()
                  : Loss().upcast().held_by_the_caller().entropy_keeping(2).clone().cross_entropy();

  // See _switch_model in backends/megatron_utils/actor.py. The reference is copied in, the actor is copied
  // back over it, and the actor is copied out after training.
  pass.borrows_buffers = rpc.is_on(Backend::megatron) && !rpc.is_trained && rpc.shape.head == Head::lm;
  // Megatron's --overlap-grad-reduce is off unless it is given.
  pass.overlaps_dp = rpc.is_on(Backend::fsdp);

  // utils/tensor_backper.py keeps every model's weights pinned. Before 1c8107312, a trainer that is paused is
  // also copied out whole.
  const HostCopies paused{.exact = rpc.is_trained && !rpc.from({0, 3}) ? 1 : 0};
  behaviour.host.backups_of_weights = {.pinned = 1};
  behaviour.host.offloaded_weights = behaviour.host.offloaded_gradients = paused;
}

}  // namespace sim::slime
