// What OpenRLHF does, by release. docs/memory.md and docs/time.md have the tables.
#include "scenarios/frameworks/openrlhf/behaviour.h"

namespace sim::openrlhf {

void behave(const RunningRpc& rpc, Behaviour& behaviour) {
  HostBehaviour& host = behaviour.host;
  if (is_engine(rpc.execution.backend)) {
    // Engines sleep at level 1 as soon as they are made, before any trainer: see trainer/ray/vllm_engine.py.
    host.offloaded_weights = rpc.parked_engine();
    behaviour.engine.starts_first = true;
    if (rpc.waits_for_ray()) behaviour.engine.steps.schedules_ahead = false;
    // See trainer/ppo_utils/experience_maker.py.
    if (rpc.from({0, 9, 1})) behaviour.engine.routing = Routing::least_loaded;
    return;
  }
  // Either trainer stands for DeepSpeed, whose Adam is fused and whose CPU Adam leaves the weights on the
  // device.
  PassBehaviour& pass = behaviour.pass;
  pass.loss =
      Loss().upcast().held_by_the_caller().entropy_saving(2).fused_cross_entropy();  // See models/actor.py.
  pass.optimizer_copies_shards = false;
  pass.streams_weights = false;
  pass.stores_16_bits = !rpc.is_trained;

  // Megatron's layout rules do not apply. See _batch_assertion in DeepSpeed's runtime/config.py, and
  // utils/seqlen_balancing.py.
  behaviour.layout = {.micro_batch = rpc.trains() ? MicroBatchRule::divides_step : MicroBatchRule::any_size,
                      .runs_long_sequences_alone = true};

  host.offloaded_weights = host.offloaded_optimizer = {.pinned = 1};
  // Below stage 3 each rank loads the model in 16 bits and flattens a copy: see DeepSpeed's
  // zero/stage_1_and_2.py.
  if (rpc.execution.zero < 3) host.loading = WholeModelOn::every_rank;
}

}  // namespace sim::openrlhf
