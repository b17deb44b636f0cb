#include "models/memory/model_state.h"

namespace sim {

ElementBytes::ElementBytes(const RpcSetup& setup) {
  const Execution& execution = setup.execution;
  const bool fsdp = updates_its_shards(setup);
  const bool all_16_bits =
      execution.master_precision == StatePrecision::bf16 || setup.behaviour.pass.stores_16_bits;
  moment = all_16_bits ? kHalfBytes : kFloatBytes;
  // Megatron's fp8 weights and their transpose take two bytes too.
  weight = fsdp ? moment : kHalfBytes;
  // FSDP casts a reduced gradient to the precision of its shard, whatever precision it was reduced in.
  gradient = fsdp || all_16_bits ? moment : bytes_of(execution.gradient_precision);
  master_copy = fsdp || all_16_bits ? 0 : kFloatBytes;
}

double weight_bytes(const BlockParameters& parameters, const RpcSetup& setup) {
  if (!is_engine(setup.execution.backend)) {
    const ZeroSharding zero(setup);
    return ElementBytes(setup).weight * zero.share(parameters.all, zero.shards_weights());
  }
  return kHalfBytes * parameters.all.total() - parameters.bytes_saved;
}

double gradient_bytes(const BlockParameters& parameters, const RpcSetup& setup) {
  const ZeroSharding zero(setup.execution);
  return ElementBytes(setup).gradient * zero.share(parameters.trainable, zero.shards_gradients());
}

double optimizer_bytes(const BlockParameters& parameters, const RpcSetup& setup) {
  const ZeroSharding zero(setup.execution);
  const ElementBytes element(setup);
  return (2 * element.moment + element.master_copy) *
         zero.share(parameters.trainable, zero.shards_optimizer());
}

/// Megatron allocates its gradient buffer once, and so does DeepSpeed at stage 3. The others free their
/// gradients after each step.
bool keeps_gradients(const RpcSetup& setup) {
  return setup.behaviour.pass.has_deepspeeds_state ? setup.execution.zero == 3
                                                   : setup.execution.backend != Backend::fsdp;
}

/// See partition_grads in DeepSpeed's zero/stage3.py, and copy_grads_in_partition in stage_1_and_2.py.
bool accumulates_on_the_host(const RpcSetup& setup) {
  return setup.behaviour.pass.has_deepspeeds_state && setup.execution.cpu_optimizer &&
         setup.execution.zero >= 2;
}

Footprint static_state(const BlockParameters& parameters, const RpcSetup& setup) {
  Footprint state;
  if (!setup.behaviour.pass.streams_weights) state.add(MemoryKind::weights, weight_bytes(parameters, setup));
  if (setup.type != RpcType::train) return state;
  if (keeps_gradients(setup) && !accumulates_on_the_host(setup))
    state.add(MemoryKind::gradients, gradient_bytes(parameters, setup));
  if (!setup.execution.cpu_optimizer) state.add(MemoryKind::optimizer, optimizer_bytes(parameters, setup));
  return state;
}

}  // namespace sim
