#include "scenarios/frameworks/shared_settings.h"

#include <boost/container_hash/hash.hpp>

namespace sim {

std::size_t value_of(Shared setting, const Execution& e) {
  if (e.cost && setting > Shared::deepspeed_grid) return kAnyValue;
  switch (setting) {
    case Shared::backend: return 1 + static_cast<std::size_t>(e.backend);
    case Shared::megatron_grid:
      if (e.backend != Backend::megatron) return kAnyValue;
      return 2 * boost::hash_value(std::array{e.tp, e.pp, e.vpp, e.cp, e.ep, e.etp}) + 1;
    case Shared::deepspeed_grid:
      // Below stage 3 there is nothing to shard in a model that only infers.
      return 2 * boost::hash_value(std::array{e.tp, e.cp, e.zero == 3 ? 1 : 0}) + 1;
    case Shared::fsdp_version:
      if (e.backend != Backend::fsdp) return kAnyValue;
      return e.fsdp_version.value_or(e.cpu_optimizer ? 2 : 1);
    case Shared::micro_batch_unit: return e.micro_tokens > 0 ? 1 : 2;
    case Shared::cpu_optimizer:
      // Only under FSDP does it move the weights, and so concern a pass that does not train.
      if (e.backend != Backend::fsdp) return kAnyValue;
      return e.cpu_optimizer ? 1 : 2;
    case Shared::micro_batch_size:
      return e.micro_tokens > 0 ? 2 * static_cast<std::size_t>(e.micro_tokens)
                                : 2 * static_cast<std::size_t>(e.micro_batch) + 1;
    case Shared::micro_tokens: return e.micro_tokens > 0 ? e.micro_tokens : kAnyValue;
    case Shared::mlp_chunk: return 1 + static_cast<std::size_t>(e.mlp_chunk);
    case Shared::recompute: return e.recompute == Recompute() ? 1 : 2;
    case Shared::engine_limits:
      return 2 * boost::hash_value(
                     std::tuple(e.memory_fraction, e.max_sequences, e.cuda_graph, e.largest_graph)) +
             1;
    case Shared::logits_chunk: break;
  }
  return 1 + static_cast<std::size_t>(e.logits_chunk);
}

std::optional<Shared> first_difference(SharedSettings settings, const Execution& a, const Execution& b) {
  for (int index = 0; index < kSharedSettings; ++index) {
    const auto setting = static_cast<Shared>(index);
    if (settings.contains(setting) && !go_together(value_of(setting, a), value_of(setting, b)))
      return setting;
  }
  return std::nullopt;
}

}  // namespace sim
