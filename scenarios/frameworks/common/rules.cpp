#include "scenarios/frameworks/common/rules.h"

namespace sim {

std::string_view megatron_core_rules(const Execution& e) {
  return first_broken({
      {e.zero > 1,
       "its Megatron backend shards only the optimizer, and Megatron-FSDP is not searched or exported"},
      {e.cp > 1 && e.cp_mode != ContextMode::ring, "its Megatron backend needs cp_mode: ring"},
      {e.mlp_chunk > 0, "its Megatron backend has no mlp_chunk"},
  });
}

Tie tie_in_two_pools(const Rpc& a, const Rpc& b) {
  if (!on_same_side(a, b)) return Tie::same_or_separate_meshes;
  if (a.model == b.model) return Tie::same_copy;
  return scores_on_an_engine(a) || scores_on_an_engine(b) ? Tie::same_or_separate_meshes : Tie::same_mesh;
}

OffloadLevels usual_offload_levels(RpcType type, Backend /*backend*/, bool /*is_trained*/) {
  if (type == RpcType::train)
    return {Offload(), Offload{ModelState::gradients, ModelState::optimizer}, kOffloadAll};
  return {Offload(), kOffloadAll};
}

}  // namespace sim
