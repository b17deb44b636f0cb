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
  // Either trainer stands for DeepSpeed, whose CPU Adam leaves the weights on the device. Only a model that
  // is not trained can be streamed, and only at stage 3: see utils/deepspeed/deepspeed.py.
  PassBehaviour& pass = behaviour.pass;
  pass.loss =
      Loss().upcast().held_by_the_caller().entropy_saving(2).fused_cross_entropy();  // See models/actor.py.
  pass.has_deepspeeds_state = true;
  pass.streams_weights &= !rpc.is_trained && rpc.execution.zero == 3;
  pass.wraps_embedding_and_head = true;     // Stage 3 gathers module by module.
  pass.pads_each_micro_batch = true;        // See make_experience_batch in trainer/ppo_utils.
  behaviour.sync.sends_each_tensor = true;  // See broadcast_to_vllm in trainer/ray/ppo_actor.py.

  // Megatron's layout rules do not apply. See _batch_assertion in DeepSpeed's runtime/config.py, and
  // utils/seqlen_balancing.py.
  behaviour.layout = {.micro_batch = rpc.trains() ? MicroBatchRule::divides_step : MicroBatchRule::any_size,
                      .runs_long_sequences_alone = true};

  host.offloaded_weights = host.offloaded_optimizer = {.pinned = 1};
  host.offloaded_gradients = {.pinned = 1};
  // Below stage 3 each rank loads the model in 16 bits and flattens a copy: see DeepSpeed's
  // zero/stage_1_and_2.py.
  if (rpc.execution.zero < 3) host.loading = WholeModelOn::every_rank;
}

}  // namespace sim::openrlhf
