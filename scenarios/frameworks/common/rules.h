// The pieces that frameworks build their launch rules and habits from.
#pragma once

#include "scenarios/scenario.h"

namespace sim {

struct Rule {
  bool broken = false;
  std::string_view why;  ///< It follows "verl cannot launch train: ".
};

/// The reason for a backend that a framework's rules do not list.
inline constexpr std::string_view kNoSuchBackend = "it does not have that backend";

/// The reason of the first rule that is broken, or else nothing.
constexpr std::string_view first_broken(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    if (rule.broken) return rule.why;
  }
  return {};
}

/// Whether it trains with some recomputation, but not that of every layer.
inline bool recomputes_in_part(RpcType type, const Execution& e) {
  return type == RpcType::train && e.recompute != Recompute() &&
         e.recompute.whole_layers != Recompute::kEveryLayer;
}

/// The limits of Megatron-Core, for a framework that passes its settings on.
std::string_view megatron_core_rules(const Execution& e);

/// Whether both RPCs generate, or neither does.
inline bool on_same_side(const Rpc& a, const Rpc& b) {
  return (a.type == RpcType::generate) == (b.type == RpcType::generate);
}

inline bool scores_on_an_engine(const Rpc& rpc) {
  return rpc.type == RpcType::infer && rpc.placement && is_engine(rpc.placement->backend);
}

/// The ties of a framework whose trainers share one pool of devices, and whose engines share another. The two
/// pools may be the same, and a model that scores on an engine may have a pool of its own.
Tie tie_in_two_pools(const Rpc& a, const Rpc& b);

/// The tie of a framework that gives each RPC any mesh and layout.
inline Tie no_tie(const Rpc& /*a*/, const Rpc& /*b*/) { return Tie::none; }

/// The levels of a framework that offloads nothing or everything, or in training all but the weights.
OffloadLevels usual_offload_levels(RpcType type, Backend backend, bool is_trained);

}  // namespace sim
