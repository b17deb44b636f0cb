// What verl does, by release. docs/memory.md and docs/time.md have the tables.
#include "scenarios/frameworks/verl/behaviour.h"

namespace sim::verl {
namespace {

/// See workers/actor/dp_actor.py, and from 0.8 workers/engine/fsdp/transformer_impl.py.
Loss fsdp_loss(const RunningRpc& rpc) {
  if (rpc.execution.padded) return Loss().copy().eager_entropy().fused_cross_entropy();
  if (rpc.from({0, 9})) return Loss().copy().compiled_entropy().fused_cross_entropy();  // See 51504d8.
  return Loss().divide_a_view_in_place().compiled_entropy().fused_cross_entropy();
}

void behave_on_fsdp(const RunningRpc& rpc, Behaviour& behaviour) {
  PassBehaviour& pass = behaviour.pass;
  pass.loss = fsdp_loss(rpc);
  pass.fsdp_version = rpc.execution.fsdp_version.value_or(rpc.execution.cpu_optimizer ? 2 : 1);
  pass.wraps_embedding_and_head = pass.fsdp_version == 2;  // See apply_fsdp2 in utils/fsdp_utils.py.
  pass.wraps_each_adapter = pass.fsdp_version == 1;        // See get_fsdp_wrap_policy there.
  pass.pads_each_micro_batch = rpc.from({0, 8});
  pass.reduces_once_a_step = rpc.from({0, 9});  // See 2423f801b. No setting turns it off.
  // A model that is not trained is always wrapped with CPU offload. From d7a0469 it inherits model_dtype:
  // fp32.
  pass.streams_weights |= !rpc.is_trained;
  pass.stores_16_bits = !rpc.is_trained && !rpc.from({0, 6});

  // See offload_fsdp_model_to_cpu and get_init_weight_context_manager in utils/fsdp_utils.py.
  if (pass.fsdp_version == 1) behaviour.host.offloaded_weights = {.pinned = rpc.from({0, 3}) ? 1 : 2};
  behaviour.host.loading = rpc.shape.tied_embeddings ? WholeModelOn::every_rank : WholeModelOn::first_rank;
}

void behave_on_megatron(const RunningRpc& rpc, Behaviour& behaviour) {
  // See workers/actor/megatron_actor.py. From 73fc53f the entropy clones the logits.
  behaviour.pass.loss = rpc.from({0, 6})
                            ? Loss().upcast().divide_in_place().entropy_keeping(2).cross_entropy()
                            : Loss().upcast().entropy_keeping(1).cross_entropy();
  // It leaves Megatron's overlap_grad_reduce and overlap_param_gather off.
  behaviour.pass.overlaps_dp = false;
  // Before 0.8, utils/megatron_utils.py makes each new host copy of the actor while the last still exists.
  behaviour.host.offloaded_weights = {.pinned = rpc.is_trained && !rpc.from({0, 8}) ? 2 : 1};
}

void behave_as_engine(const RunningRpc& rpc, Behaviour& behaviour) {
  EngineBehaviour& engine = behaviour.engine;
  // See experimental/agent_loop/agent_loop.py, and from 0.9 workers/rollout/llm_server.py.
  if (rpc.from({0, 7})) engine.routing = rpc.from({0, 7, 1}) ? Routing::least_loaded : Routing::round_robin;
  // From 0.9, async_sglang_server.py always asks for a backup of the weights.
  if (rpc.is_on(Backend::sglang) && rpc.from({0, 9})) behaviour.host.offloaded_weights = rpc.parked_engine();
  if (!rpc.is_on(Backend::vllm)) return;

  const Release& vllm = rpc.software.backends.vllm;
  engine.shares_a_process = !rpc.from({0, 7, 1});  // See e9405d70b.
  // Until then it has an executor of its own, under which vLLM does not schedule ahead, and it sets
  // disable_custom_all_reduce: see 6a671a377.
  if (engine.shares_a_process) engine.steps.schedules_ahead = engine.steps.has_own_all_reduce = false;
  if (vllm < Release{0, 7}) {
    // verl patches these releases, which cannot sleep: see third_party/vllm/vllm_v_0_6_3/worker.py.
    engine.share = ShareMeaning::cache_of_free;
  } else if (!rpc.from({0, 6}) || vllm < Release{0, 8, 5}) {
    // The engine sleeps at level 2 only from 65c59c719: see third_party/vllm/__init__.py.
    behaviour.host.offloaded_weights = rpc.parked_engine();
  }
}

void add_layout_rules(const RunningRpc& rpc, LayoutRules& rules) {
  if (rpc.from({0, 7})) rules.fp8_in_blocks = true;  // See utils/vllm/vllm_fp8_utils.py.
  if (is_engine(rpc.execution.backend)) return;
  // See _validate_config in trainer/ppo/ray_trainer.py, and later workers/engine/fsdp/transformer_impl.py.
  rules.ulysses_needs_packing = rpc.is_on(Backend::fsdp);
  // See validate_config in utils/config.py, which counts Megatron's replicas but FSDP's devices.
  rules.devices_divide_the_batch =
      rpc.trains() && rpc.is_on(Backend::fsdp) && rpc.execution.cp > 1 && rpc.shape.head == Head::lm;
  // From 0.8, every pass goes through prepare_micro_batches in workers/engine/utils.py. Before, only training
  // is checked: FSDP's in workers/fsdp_workers.py, and Megatron's in _validate_config.
  if (rpc.from({0, 8}) || (rpc.trains() && rpc.is_on(Backend::fsdp))) {
    rules.micro_batch = MicroBatchRule::divides_step;
  } else if (rpc.trains() && rpc.from({0, 4})) {
    rules.micro_batch = MicroBatchRule::divides_batch;
  }
}

}  // namespace

void behave(const RunningRpc& rpc, Behaviour& behaviour) {
  add_layout_rules(rpc, behaviour.layout);
  // See checkpoint_engine/nccl_checkpoint_engine.py, and before it per_tensor_generator.
  behaviour.sync = {.buckets_between_meshes = 2, .sends_each_tensor = !rpc.from({0, 7, 1})};
  // Megatron's worker also broadcasts the padded batch: see workers/actor/megatron_actor.py. The default
  // trainer of 0.9 passes keys of a TransferQueue.
  behaviour.padded_batches = rpc.is_on(Backend::megatron) ? 2 : 1;
  if (rpc.from({0, 9})) behaviour.padded_batches = 0;
  if (is_engine(rpc.execution.backend)) {
    behave_as_engine(rpc, behaviour);
    return;
  }
  PassBehaviour& pass = behaviour.pass;
  // From 25b0f22 only old_log_prob asks for the entropy. Before, FSDP's forward pass always computed it.
  pass.computes_entropy =
      (rpc.is_on(Backend::fsdp) && !rpc.from({0, 4})) || (rpc.is_trained && !rpc.trains());
  pass.expandable_segments = rpc.from({0, 6});  // See e6843cc and bf56a2a.
  // See _balance_batch in trainer/ppo/ray_trainer.py, which counts replicas from b16e048. The default trainer
  // of 0.9 does not sort.
  if (rpc.from({0, 2}))
    pass.balancing = rpc.from({0, 7}) ? Balancing::batch_over_replicas : Balancing::batch_over_devices;
  pass.sorts_by_length = rpc.from({0, 6, 1}) && !rpc.from({0, 9});
  // See aggressive_empty_cache in workers/megatron_workers.py, and from 0.8 the contexts of each engine.
  pass.cleanups = rpc.is_on(Backend::megatron) || rpc.from({0, 8}) ? 1 : 0;
  behaviour.host.offloaded_optimizer = {.pinned = 1};
  rpc.is_on(Backend::fsdp) ? behave_on_fsdp(rpc, behaviour) : behave_on_megatron(rpc, behaviour);
}

}  // namespace sim::verl
