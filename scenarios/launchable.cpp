#include "scenarios/launchable.h"

#include "sim/base/text.h"

namespace sim {
namespace {

struct Rule {
  bool broken = false;
  std::string_view why;
};

std::string_view first_broken(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    if (rule.broken) return rule.why;
  }
  return {};
}

bool recomputes_in_part(const Execution& e) {
  return e.recompute != Recompute() && e.recompute.whole_layers != Recompute::kEveryLayer;
}

std::string_view realhf_rules(RpcType type, const Execution& e) {
  return first_broken({
      {e.backend != Backend::megatron, "it runs every RPC on its own Megatron-style backend"},
      {e.cp > 1 || e.ep > 1 || e.vpp > 1, "it has only dp, tp and pp"},
      {e.zero > 1 || e.cpu_optimizer, "it shards only the optimizer, on the devices"},
      {e.logits_chunk > 0 || e.mlp_chunk > 0, "it has no chunking"},
      {type == RpcType::train && recomputes_in_part(e), "it recomputes every layer or none"},
  });
}

std::string_view generation_rules(Framework framework, const Execution& e) {
  return first_broken({
      {!is_engine(e.backend) && framework != Framework::nemo_rl, "it generates with an inference engine"},
      {e.backend == Backend::trtllm && framework != Framework::verl, "it has no TensorRT-LLM backend"},
      {e.cp > 1 || e.vpp > 1, "its engines have no cp or vpp"},
      {e.pp > 1 && framework == Framework::verl, "its engines have no pp"},
      {is_engine(e.backend) && e.ep > 1 && e.ep != e.tp, "an engine's ep is 1 or its tp"},
  });
}

std::string_view fsdp_rules(Framework framework, RpcType type, const Execution& e) {
  const bool ulysses = framework != Framework::nemo_rl;
  return first_broken({
      {e.pp > 1 || e.vpp > 1, "its FSDP backend has no pp"},
      {e.ep > 1 && framework != Framework::nemo_rl, "its FSDP backend has no ep"},
      {e.tp > 1 && framework == Framework::verl, "its FSDP backend has no tp"},
      {e.cp > 1 && (e.cp_mode == ContextMode::ulysses) != ulysses,
       ulysses ? "its FSDP backend needs cp_mode: ulysses" : "its FSDP backend needs cp_mode: ring"},
      {e.zero < (framework == Framework::verl ? 2 : 3), "its FSDP backend always shards the weights"},
      {type == RpcType::train && recomputes_in_part(e), "its FSDP backend recomputes every layer or none"},
      {e.mlp_chunk > 0 && framework != Framework::verl, "it has no mlp_chunk"},
  });
}

std::string_view megatron_rules(const Execution& e) {
  return first_broken({
      {e.zero > 1,
       "its Megatron backend shards only the optimizer, and Megatron-FSDP is not searched or exported"},
      {e.cp > 1 && e.cp_mode != ContextMode::ring, "its Megatron backend needs cp_mode: ring"},
      {e.mlp_chunk > 0, "its Megatron backend has no mlp_chunk"},
  });
}

std::string_view why_broken(Tie tie, const Execution& a, const Execution& b, const ModelShape& shape) {
  return first_broken({
      {tie == Tie::same_copy && !share_a_copy(a, b, shape), "one mesh and one layout"},
      {tie == Tie::same_mesh && a.mesh != b.mesh, "one mesh"},
      {tie != Tie::none && a.mesh != b.mesh && a.mesh.overlaps(b.mesh),
       "one mesh, or two that share no device"},
  });
}

}  // namespace

std::string_view why_not_launchable(Framework framework, RpcType type, const Execution& execution) {
  if (framework == Framework::none) return {};
  if (framework == Framework::realhf) return realhf_rules(type, execution);
  if (execution.sync.mode == SyncMode::round_trip) return "it only pushes weights";
  if (type == RpcType::generate) return generation_rules(framework, execution);
  // verl serves a reward model as it does the generator.
  if (is_engine(execution.backend))
    return framework == Framework::verl ? generation_rules(framework, execution)
                                        : "it infers with the trainer's backend";
  if (execution.logits_chunk > 0 && framework == Framework::areal) return "it has no logits_chunk";
  return execution.backend == Backend::fsdp ? fsdp_rules(framework, type, execution)
                                            : megatron_rules(execution);
}

Tie tie_between(Framework framework, const Rpc& a, const Rpc& b) {
  if (framework == Framework::none || framework == Framework::realhf) return Tie::none;
  const bool same_side = (a.type == RpcType::generate) == (b.type == RpcType::generate);
  if (same_side && a.model == b.model) return Tie::same_copy;
  const auto is_served = [](const Rpc& rpc) {
    return rpc.type == RpcType::infer && rpc.placement && is_engine(rpc.placement->backend);
  };
  if (framework == Framework::areal || is_served(a) || is_served(b)) return Tie::same_or_separate_meshes;
  if (same_side) return Tie::same_mesh;
  // verl gives generation a pool of its own only in its off-policy modes.
  const bool on_policy = (a.type == RpcType::generate ? a : b).staleness == 0;
  return framework == Framework::verl && on_policy ? Tie::same_mesh : Tie::same_or_separate_meshes;
}

std::string why_not_launchable(const Scenario& scenario) {
  const std::string_view framework = name_of(scenario.framework);
  for (auto rpc = scenario.rpcs.begin(); rpc != scenario.rpcs.end(); ++rpc) {
    if (!rpc->placement) continue;
    if (const std::string_view why = why_not_launchable(scenario.framework, rpc->type, *rpc->placement);
        !why.empty())
      return fmt::format("{} cannot launch {}: {}", framework, rpc->name, why);
    for (auto earlier = scenario.rpcs.begin(); earlier != rpc; ++earlier) {
      if (!earlier->placement) continue;
      const std::string_view why = why_broken(tie_between(scenario.framework, *earlier, *rpc),
                                              *earlier->placement, *rpc->placement, scenario.shape_of(*rpc));
      if (!why.empty())
        return fmt::format("{} needs {} and {} on {}", framework, earlier->name, rpc->name, why);
    }
  }
  return {};
}

}  // namespace sim
