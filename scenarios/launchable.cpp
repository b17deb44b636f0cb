#include "scenarios/launchable.h"

#include "scenarios/frameworks/common/rules.h"
#include "sim/base/text.h"

namespace sim {
namespace {

/// Says where the tie needs the two RPCs to be, if they are elsewhere.
std::string_view why_broken(Tie tie, const Execution& a, const Execution& b, const ModelShape& shape) {
  return first_broken({
      {tie == Tie::same_copy && !share_a_copy(a, b, shape), "one mesh and one layout"},
      {tie == Tie::same_mesh && a.mesh != b.mesh, "one mesh"},
      {tie != Tie::none && a.mesh != b.mesh && a.mesh.overlaps(b.mesh),
       "one mesh, or two that share no device"},
  });
}

}  // namespace

std::string_view why_not_launchable(const Scenario& scenario, RpcType type, const Execution& execution) {
  return scenario.framework->rules.why_not(type, execution);
}

Tie tie_between(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  return scenario.framework->rules.tie(a, b);
}

std::optional<ContextMode> only_context_mode(const Scenario& scenario, Backend backend) {
  const LaunchRules& rules = scenario.framework->rules;
  if (backend == Backend::fsdp) return rules.fsdp_context_mode;
  if (backend == Backend::megatron) return rules.megatron_context_mode;
  return std::nullopt;
}

OffloadLevels offload_levels(const Scenario& scenario, const Rpc& rpc, Backend backend) {
  const bool is_trained = std::any_of(scenario.rpcs.begin(), scenario.rpcs.end(), [&](const Rpc& other) {
    return other.type == RpcType::train && other.model == rpc.model;
  });
  return scenario.framework->habits.offload_levels(rpc.type, backend, is_trained);
}

std::string why_not_launchable(const Scenario& scenario) {
  const std::string_view framework = scenario.framework->name;
  for (auto rpc = scenario.rpcs.begin(); rpc != scenario.rpcs.end(); ++rpc) {
    if (!rpc->placement) continue;
    if (const std::string_view why = why_not_launchable(scenario, rpc->type, *rpc->placement); !why.empty())
      return fmt::format("{} cannot launch {}: {}", framework, rpc->name, why);
    for (auto earlier = scenario.rpcs.begin(); earlier != rpc; ++earlier) {
      if (!earlier->placement) continue;
      const std::string_view why = why_broken(tie_between(scenario, *earlier, *rpc), *earlier->placement,
                                              *rpc->placement, scenario.shape_of(*rpc));
      if (!why.empty())
        return fmt::format("{} needs {} and {} on {}", framework, earlier->name, rpc->name, why);
    }
  }
  return {};
}

}  // namespace sim
