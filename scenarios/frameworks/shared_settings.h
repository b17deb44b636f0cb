// Settings that a framework may have only once for two RPCs, such as one token budget for both passes of a
// critic.
#pragma once

#include "models/execution.h"

namespace sim {

/// Those up to `cpu_optimizer` belong to a search's layouts, and the rest to their variants.
enum class Shared : std::uint8_t {
  backend,
  megatron_grid,
  deepspeed_grid,
  micro_batch_unit,
  fsdp_version,
  cpu_optimizer,
  micro_batch_size,
  micro_tokens,
  logits_chunk,
  mlp_chunk,
  recompute,
  engine_limits
};
/// These follow "one", as in "verl needs train and ref_log_prob on one backend".
constexpr auto names_of(Shared /*tag*/) {
  return std::to_array<std::string_view>({"backend", "tp, pp, vpp, cp, ep and etp", "tp, cp and zero",
                                          "of micro_batch and micro_tokens", "fsdp_version", "cpu_optimizer",
                                          "size of micro-batch", "micro_tokens", "logits_chunk", "mlp_chunk",
                                          "recompute", "memory_fraction, max_sequences and cuda_graph"});
}
inline constexpr int kSharedSettings = names_of(Shared{}).size();
using SharedSettings = EnumSet<Shared>;

constexpr bool belongs_to_variants(Shared setting) { return setting > Shared::cpu_optimizer; }

/// An execution that does not have a setting, as FSDP has no Megatron grid, goes with any value of it.
inline constexpr std::size_t kAnyValue = 0;

/// Gives a number that stands for the setting's value.
std::size_t value_of(Shared setting, const Execution& execution);

constexpr bool go_together(std::size_t value, std::size_t other) {
  return value == other || value == kAnyValue || other == kAnyValue;
}

/// Gives the first of `settings` in which the two differ.
std::optional<Shared> first_difference(SharedSettings settings, const Execution& a, const Execution& b);

}  // namespace sim
