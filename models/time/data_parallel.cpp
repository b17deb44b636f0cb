#include "models/time/data_parallel.h"

#include "models/memory/model_state.h"

namespace sim {
namespace {

/// Memory traffic of a mixed-precision Adam step for one parameter: the gradient is read for its norm, scaled
/// and read again (16), master weight and moments are read and written (24), and the weight is cast back (6).
constexpr double kAdamTrafficBytes = 46;

double units_of(const Block& block, const PassBehaviour& behaviour) {
  if (!behaviour.wraps_each_adapter) return 1;
  const auto is_adapter = [](const Parameter& parameter) { return parameter.adapter; };
  return 1 + static_cast<double>(std::count_if(block.parameters.begin(), block.parameters.end(), is_adapter));
}

}  // namespace

DataParallelTimer::DataParallelTimer(const RpcSetup& setup, const ModuleTree& tree,
                                     const OperatorTimer& operators)
    : setup_(setup), tree_(tree), operators_(operators), zero_(setup) {
  const Execution& execution = setup.execution;
  const auto replicas = [&](int stride, int shard_ranks) {
    const int copies = std::max(1, execution.devices_per_stage() / (stride * shard_ranks));
    return Replicas{widest_group(setup.cluster, execution.mesh, stride, shard_ranks),
                    widest_group(setup.cluster, execution.mesh, stride * shard_ranks, copies)};
  };
  dense_ = replicas(execution.tp, zero_.dense_ranks());
  if (setup.shape.experts > 0) expert_ = replicas(execution.ep * execution.etp, zero_.expert_ranks());

  const bool trains = setup.type == RpcType::train;
  const int gathers = zero_.shards_weights() ? (trains && zero_.gathers_each_layer() ? 2 : 1) : 0;
  for (int block = 0; block < tree.block_count(); ++block) {
    const BlockParameters& parameters = tree.parameters[block];
    // The embedding and the head stay gathered between the passes.
    if (gathers > 0)
      per_block_[block] = (block < kFirstLayerBlock ? 1 : gathers) * gather(parameters.all, kHalfBytes);
    if (execution.backend == Backend::fsdp && (updates_its_shards(setup) || zero_.gathers_each_layer())) {
      // Training gathers a unit twice and reduces it once.
      const Constants& constants = setup.constants;
      launching_[block] = Seconds(units_of(tree.blocks[block], setup.behaviour.pass) * (trains ? 3 : 1) *
                                  constants.unit_overhead * constants.host_slowdown);
    }
    // Streamed shards come from the host for each gather, and their gradients go back there.
    if (setup.behaviour.pass.streams_weights) {
      const double gradients = trains && reduces_each_micro_batch() ? gradient_bytes(parameters, setup) : 0;
      per_block_[block] += (setup.device().host_bandwidth * setup.constants.offload_efficiency)
                               .time_for(std::max(gathers, 1) * weight_bytes(parameters, setup) + gradients);
    }
    if (trains && reduces_each_micro_batch()) per_block_[block] += scatter_gradients(parameters.trainable);
    // The sum so far comes from the host, and the new one goes back.
    if (trains && accumulates_on_the_host(setup))
      per_block_[block] += setup.device().host_bandwidth.time_for(2 * gradient_bytes(parameters, setup));
  }
}

/// DeepSpeed sends 16 bits whatever it accumulates in. At stages 1 and 2 it all-reduces each bucket and keeps
/// its own part, which is twice the traffic of a reduce-scatter: see allreduce_and_scatter in
/// zero/stage_1_and_2.py.
Seconds DataParallelTimer::scatter_gradients(const ParameterElements& elements) const {
  const Execution& execution = setup_.execution;
  if (!setup_.behaviour.pass.has_deepspeeds_state)
    return gather(elements, bytes_of(execution.gradient_precision));
  return (execution.zero == 1 || execution.zero == 2 ? 2 : 1) * gather(elements, kHalfBytes);
}

Seconds DataParallelTimer::gather(const ParameterElements& elements, double bytes_each) const {
  Seconds time{};
  if (elements.dense > 0)
    time += all_gather_time(elements.dense * bytes_each, dense_.shards, operators_.fabric());
  if (elements.expert > 0)
    time += all_gather_time(elements.expert * bytes_each, expert_.shards, operators_.fabric());
  return time;
}

Seconds DataParallelTimer::each_micro_batch(const BlockCounts& counts) const {
  Seconds time{};
  for (int block = 0; block < tree_.block_count(); ++block) time += counts.all[block] * per_block_[block];
  return time;
}

Seconds DataParallelTimer::launching(const BlockCounts& counts) const {
  Seconds time{};
  for (int block = 0; block < tree_.block_count(); ++block) time += counts.all[block] * launching_[block];
  return time;
}

Seconds DataParallelTimer::each_step(const BlockParameters& parameters) const {
  const ParameterElements& trained = parameters.trainable;
  const double gradient = bytes_of(setup_.execution.gradient_precision);
  const Fabric& fabric = operators_.fabric();
  Seconds time = all_reduce_time(gradient * trained.dense / dense_.shards.ranks, dense_.copies, fabric);
  if (trained.expert > 0)
    time += all_reduce_time(gradient * trained.expert / expert_.shards.ranks, expert_.copies, fabric);
  if (!reduces_each_micro_batch()) time += scatter_gradients(trained);
  // Without a sharded optimizer, the second half of the all-reduce gathers gradients, not weights.
  if (!zero_.shards_weights()) time += gather(trained, zero_.shards_optimizer() ? kHalfBytes : gradient);
  return time;
}

Seconds DataParallelTimer::tied_embedding() const {
  const Execution& execution = setup_.execution;
  if (!setup_.shape.tied_embeddings || setup_.shape.head != Head::lm || execution.pp == 1) return {};
  const GroupSpan pipeline =
      widest_group(setup_.cluster, execution.mesh, execution.devices_per_stage(), execution.pp);
  const double bytes =
      tree_.parameters[kEmbeddingBlock].trainable.total() * bytes_of(execution.gradient_precision);
  return all_reduce_time(bytes, {2, std::min(pipeline.domains, 2)}, operators_.fabric());
}

Seconds DataParallelTimer::optimizer_step(const BlockParameters& parameters) const {
  const double gradient = bytes_of(setup_.execution.gradient_precision);
  const double updated = zero_.share(parameters.trainable, zero_.shards_optimizer());
  const double zeroed = gradient * zero_.share(parameters.trainable, zero_.shards_gradients());
  const Bandwidth memory = operators_.memory_bandwidth();
  if (!setup_.execution.cpu_optimizer) return memory.time_for(zeroed + kAdamTrafficBytes * updated);
  // Gradients go to the host, and new weights come back.
  return memory.time_for(zeroed) +
         setup_.device().host_bandwidth.time_for((gradient + kHalfBytes) * updated) +
         Seconds(setup_.constants.host_optimizer_time * updated);
}

}  // namespace sim
