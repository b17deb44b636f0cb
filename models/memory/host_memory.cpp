#include "models/memory/host_memory.h"

#include <bit>

#include "models/memory/model_state.h"

namespace sim {
namespace {

/// Gives the factor by which the stage's parameters grow if each tensor is rounded up to a power of two, as
/// PyTorch's allocator of pinned memory does. An element's size is a power of two, so it does not matter.
double rounding_of_pinned(const RpcSetup& setup, const ModuleTree& tree, const BlockCounts& counts) {
  const ZeroSharding zero(setup);
  // FSDP1 flattens each layer into one tensor. Elsewhere a module's matrices are one, or a few of like size.
  const bool flattens = setup.execution.backend == Backend::fsdp && setup.behaviour.pass.fsdp_version == 1;
  double exact = 0;
  double rounded = 0;
  for (int block = 0; block < tree.block_count(); ++block) {
    if (counts.all[block] == 0) continue;
    const std::vector<Parameter>& parameters = tree.blocks[block].parameters;
    double tensor = 0;
    for (auto parameter = parameters.begin(); parameter != parameters.end(); ++parameter) {
      if (!parameter->tied || setup.execution.pp > 1) {
        const int ranks = parameter->expert ? zero.expert_ranks() : zero.dense_ranks();
        tensor += parameter->local_elements / (zero.shards_weights() ? ranks : 1);
      }
      const auto next = parameter + 1;
      if (tensor == 0 || (next != parameters.end() && (flattens || next->module == parameter->module)))
        continue;
      exact += counts.all[block] * tensor;
      rounded += counts.all[block] *
                 static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(std::ceil(tensor))));
      tensor = 0;
    }
  }
  return exact > 0 ? rounded / exact : 1;
}

/// Gives each device's part of the RAM that holds the whole model while it is loaded.
double whole_model_while_loading(const RpcSetup& setup, const ModuleTree& tree) {
  const WholeModelOn ranks = setup.behaviour.host.loading;
  if (ranks == WholeModelOn::no_rank || setup.type != RpcType::train) return 0;
  const Mesh& mesh = setup.execution.mesh;
  const int on_a_node = std::min(mesh.size(), setup.cluster.pool_of(mesh.first_device()).devices_per_node);
  return ElementBytes(setup).moment * tree.whole_parameters() /
         (ranks == WholeModelOn::first_rank ? on_a_node : 1);
}

}  // namespace

HostMemory host_memory(const RpcSetup& setup, const ModuleTree& tree, const BlockCounts& counts) {
  const HostBehaviour& behaviour = setup.behaviour.host;
  const BlockParameters parameters = tree.parameters_of(counts);
  const Footprint state = static_state(parameters, setup);
  double rounding = 0;
  const auto size_of = [&](HostCopies copies, double bytes) {
    if (copies.pinned > 0 && rounding == 0) rounding = rounding_of_pinned(setup, tree, counts);
    return Bytes::nearest(bytes * (copies.exact + copies.pinned * rounding));
  };
  constexpr HostCopies kPinned{.pinned = 1};

  HostMemory host{.weights = size_of(behaviour.offloaded_weights, state[MemoryKind::weights].real()),
                  .gradients = size_of(behaviour.offloaded_gradients, state[MemoryKind::gradients].real()),
                  .optimizer = size_of(behaviour.offloaded_optimizer, state[MemoryKind::optimizer].real()),
                  .loading = Bytes::nearest(whole_model_while_loading(setup, tree))};
  const double weights = weight_bytes(parameters, setup);
  host.always = size_of(behaviour.backups_of_weights, weights);
  if (setup.behaviour.pass.streams_weights) host.always += size_of(kPinned, weights);
  if (setup.type == RpcType::train && setup.execution.cpu_optimizer) {
    // The gradients of the parameters that a rank updates arrive in a pinned buffer.
    const ZeroSharding zero(setup.execution);
    const double updated = zero.share(parameters.trainable, zero.shards_optimizer());
    host.always += Bytes::nearest(optimizer_bytes(parameters, setup)) +
                   size_of(kPinned, ElementBytes(setup).moment * updated);
    if (accumulates_on_the_host(setup)) host.always += size_of(kPinned, gradient_bytes(parameters, setup));
  }
  return host;
}

}  // namespace sim
