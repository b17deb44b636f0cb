// What NeMo RL does, by release. docs/memory.md and docs/time.md have the tables.
#include "scenarios/frameworks/nemo_rl/behaviour.h"

namespace sim::nemo_rl {
namespace {

/// See distributed/model_utils.py. c594dfa took out the one-hot tensor, and 2b87def lets go of the logits.
Loss loss_of(const RunningRpc& rpc) {
  Loss loss = Loss().upcast();
  if (!rpc.from({0, 3, 1})) loss.held_by_the_caller();
  const bool is_sharded = rpc.execution.tp > 1 || rpc.is_on(Backend::megatron);
  loss.compiled_entropy();
  return is_sharded && !rpc.from({0, 3, 1}) ? loss.log_softmax_with_one_hot() : loss.log_softmax();
}

}  // namespace

void behave(const RunningRpc& rpc, Behaviour& behaviour) {
  if (rpc.from({0, 4})) behaviour.layout.fp8_in_blocks = true;  // See models/generation/fp8.py.
  // See make_microbatch_iterator in distributed/batched_data_dict.py.
  if (!is_engine(rpc.execution.backend)) behaviour.layout.micro_batch = MicroBatchRule::divides_step;
  HostBehaviour& host = behaviour.host;
  if (is_engine(rpc.execution.backend)) {
    host.offloaded_weights = rpc.parked_engine();  // See models/generation/vllm/vllm_worker.py.
    // Its engines never get adapters: see _maybe_merge_lora_weight in dtensor_policy_worker_v2.py.
    behaviour.engine.has_merged_adapters = true;
    // These have only the asynchronous engine, whose rollouts go to the replicas in turn.
    if (rpc.is_on(Backend::trtllm) || (rpc.is_on(Backend::vllm) && rpc.execution.pp > 1))
      behaviour.engine.routing = Routing::round_robin;
    if (rpc.waits_for_ray()) behaviour.engine.steps.schedules_ahead = false;
    // See NCCL_NVLS_ENABLE in models/generation/vllm/vllm_generation.py.
    if (rpc.is_on(Backend::vllm) && rpc.from({0, 4}))
      behaviour.engine.steps.uses_the_switch_across_nodes = false;
    return;
  }
  behaviour.sync.parks_the_optimizer = true;  // See offload_before_refit in the policy's workers.
  PassBehaviour& pass = behaviour.pass;
  pass.loss = loss_of(rpc);
  pass.expandable_segments = !rpc.from({0, 4});  // See 989f177.
  pass.fsdp_version = rpc.from({0, 2}) ? 2 : 1;
  pass.optimizer_copies_shards = rpc.from({0, 7});  // Its configs set foreach: False until 1a97e0fe9.
  pass.keeps_whole_logits = true;       // See ChunkedDistributedLogprob in distributed/model_utils.py.
  pass.frees_gradients = rpc.trains();  // See prepare_for_lp_inference in the policy's workers.

  // The actor is parked in pinned memory while the reference runs in its buffers: see use_reference_model.
  pass.borrows_buffers = !rpc.is_trained && rpc.shape.head == Head::lm;
  if (!rpc.is_trained) host.offloaded_weights = {.pinned = 2};
  if (rpc.is_trained && rpc.is_on(Backend::megatron)) host.offloaded_weights = {.pinned = 1};
  // See models/policy/dtensor_policy_worker.py, and from 0.7 models/automodel/setup.py.
  if (rpc.is_on(Backend::fsdp) && !rpc.from({0, 7}))
    host.loading = rpc.from({0, 3}) ? WholeModelOn::first_rank : WholeModelOn::every_rank;
}

}  // namespace sim::nemo_rl
