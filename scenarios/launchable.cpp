#include "scenarios/launchable.h"

#include "scenarios/copies.h"
#include "scenarios/format/placement.h"
#include "scenarios/frameworks/common/rules.h"
#include "sim/base/text.h"

namespace sim {
namespace {

std::string_view why_not_stream_of(const Scenario& scenario, const Rpc& rpc, bool is_colocated) {
  if (is_colocated && (rpc.stream->at_sync == AtSync::keep || rpc.stream->fetches > 1))
    return "at_sync: keep and fetches need devices of their own";
  return scenario.framework->rules.why_not_stream(
      {scenario.software, *rpc.stream, rpc.workload, is_colocated, has_critic(scenario)});
}

/// Keeps the settings that describe the job, and resets those that a search chooses.
Execution with_plain_layout(Execution execution, RpcType type, Backend backend) {
  const Execution plain = default_execution(type, backend);
  for (const auto member : {&Execution::tp, &Execution::pp, &Execution::cp, &Execution::dp, &Execution::vpp,
                            &Execution::ep, &Execution::etp, &Execution::zero, &Execution::shard_size,
                            &Execution::logits_chunk, &Execution::mlp_chunk})
    execution.*member = plain.*member;
  execution.mesh = plain.mesh;
  execution.backend = backend;
  execution.offload = plain.offload;
  execution.recompute = plain.recompute;
  execution.cpu_optimizer = plain.cpu_optimizer;
  return execution;
}

/// What a placement is held to.
enum class Demand : std::uint8_t { starts, runs_as_planned };

std::string why_not_together(const Scenario& scenario, const Rpc& a, const Rpc& b, Demand demand) {
  const Tie tie = tie_between(scenario, a, b);
  const bool is_settled = scenario.is_placed();
  std::string why(why_broken(is_settled ? tie_when(tie, is_colocated(scenario)) : tie, *a.placement,
                             *b.placement, scenario.shape_of(b)));
  if (!why.empty() && is_settled && tie != tie_when(tie, true))
    why += is_colocated(scenario) ? ", since generation is colocated" : ", unless generation is colocated";
  SharedSettings shared = settings_shared_by(scenario, a, b);
  // For any other setting, an export writes one of the two values.
  if (demand == Demand::starts) shared &= {Shared::backend};
  if (const std::optional<Shared> setting = first_difference(shared, *a.placement, *b.placement);
      setting && why.empty())
    why = fmt::format("one {}", name_of(*setting));
  return why.empty() ? why
                     : fmt::format("{} needs {} and {} on {}", scenario.framework->name, a.name, b.name, why);
}

/// The scenario's placement is complete.
std::string why_offload_is_changed(const Scenario& scenario) {
  const Copies copies(scenario);
  for (int index = 0; index < std::ssize(scenario.rpcs); ++index) {
    const Rpc& rpc = scenario.rpcs[index];
    if (!rpc.placement || rpc.placement->cost) continue;
    const std::optional<Offload> forced =
        forced_offload(scenario, rpc, rpc.placement->backend, is_colocated(scenario));
    if (forced && !offloads_alike(rpc.type, *forced, copies[copies.copy_of(index)].offload))
      return fmt::format("{} cannot launch {}: with generation {} the trainer, it needs offload: {}",
                         scenario.framework->name, rpc.name, is_colocated(scenario) ? "beside" : "apart from",
                         !forced->empty());
  }
  return {};
}

std::string why_not_met(const Scenario& scenario, Demand demand) {
  const std::string_view framework = scenario.framework->name;
  // A stream's own rule says more than the tie that follows from it.
  for (const Rpc& rpc : scenario.rpcs) {
    if (!rpc.stream) continue;
    const std::string_view why = scenario.is_placed()
                                     ? why_not_stream_of(scenario, rpc, shares_devices(scenario, rpc))
                                     : why_no_stream_launches(scenario, rpc);
    if (!why.empty()) return fmt::format("{} cannot launch the stream of {}: {}", framework, rpc.name, why);
  }
  if (const std::string_view why = scenario.framework->rules.why_not_job(scenario); !why.empty())
    return fmt::format("{} cannot launch this job: {}", framework, why);
  for (auto rpc = scenario.rpcs.begin(); rpc != scenario.rpcs.end(); ++rpc) {
    if (!rpc->placement) continue;
    const std::string_view why = demand == Demand::starts
                                     ? why_not_started(scenario, *rpc, *rpc->placement)
                                     : why_not_launchable(scenario, *rpc, *rpc->placement);
    if (!why.empty()) return fmt::format("{} cannot launch {}: {}", framework, rpc->name, why);
    for (auto earlier = scenario.rpcs.begin(); earlier != rpc; ++earlier) {
      if (!earlier->placement) continue;
      if (std::string broken = why_not_together(scenario, *earlier, *rpc, demand); !broken.empty())
        return broken;
    }
  }
  return demand == Demand::runs_as_planned && scenario.is_placed() ? why_offload_is_changed(scenario)
                                                                   : std::string();
}

}  // namespace

std::string_view why_broken(Tie tie, const Execution& a, const Execution& b, const ModelShape& shape) {
  return first_broken({
      {tie == Tie::same_copy && !share_a_copy(a, b, shape), "one mesh and one layout"},
      {tie == Tie::same_mesh && a.mesh != b.mesh, "one mesh"},
      {tie == Tie::separate_meshes && a.mesh.overlaps(b.mesh), "two meshes that share no device"},
      {tie != Tie::none && a.mesh != b.mesh && a.mesh.overlaps(b.mesh),
       "one mesh, or two that share no device"},
  });
}

bool offloads_alike(RpcType type, Offload a, Offload b) {
  return type == RpcType::train ? a == b : a.contains(ModelState::weights) == b.contains(ModelState::weights);
}

std::string_view why_not_started(const Scenario& scenario, const Rpc& rpc, const Execution& execution) {
  return scenario.framework->rules.why_not({scenario.software, execution, rpc.type, scenario, rpc});
}

std::string_view why_not_launchable(const Scenario& scenario, const Rpc& rpc, const Execution& execution) {
  const std::string_view why = why_not_started(scenario, rpc, execution);
  if (!why.empty() || execution.cost) return why;
  return scenario.framework->rules.why_changed({scenario.software, execution, rpc.type, scenario, rpc});
}

std::optional<int> only_logits_chunk(const Scenario& scenario, Backend backend) {
  return scenario.framework->rules.only_logits_chunk(backend);
}

Execution without_foreign_choices(const Scenario& scenario, const Rpc& rpc, Execution execution) {
  const auto drop_if_refused = [&](auto choice) {
    Execution plain = default_execution(rpc.type, execution.backend);
    std::invoke(choice, plain) = execution.*choice;
    if (!why_not_started(scenario, rpc, plain).empty()) (execution.*choice).reset();
  };
  drop_if_refused(&Execution::routing);
  drop_if_refused(&Execution::entropy);
  drop_if_refused(&Execution::fsdp_version);
  return execution;
}

std::string_view why_no_stream_launches(const Scenario& scenario, const Rpc& rpc) {
  if (!rpc.stream || why_not_stream_of(scenario, rpc, true).empty()) return {};
  return why_not_stream_of(scenario, rpc, false);
}

Tie tie_between(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  const Tie tie = scenario.framework->rules.tie(scenario, a, b);
  if ((!a.stream && !b.stream) || tie == Tie::separate_meshes) return tie;
  const Rpc& generate = a.stream ? a : b;
  if (!why_not_stream_of(scenario, generate, true).empty()) return Tie::separate_meshes;
  const bool may_be_apart = why_not_stream_of(scenario, generate, false).empty();
  return may_be_apart || scores_on_an_engine(scenario, a.stream ? b : a) ? tie : Tie::same_mesh;
}

SharedSettings settings_shared_by(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  return scenario.framework->rules.shared_settings(scenario, a, b);
}

std::optional<Offload> forced_offload(const Scenario& scenario, const Rpc& rpc, Backend backend,
                                      bool is_colocated) {
  const Execution plain = default_execution(rpc.type, backend);
  return scenario.framework->rules.forced_offload({scenario.software, plain, rpc.type, scenario, rpc},
                                                  is_colocated);
}

std::string why_no_plan_launches(const Scenario& scenario) {
  if (const std::optional<int> streaming = scenario.streaming_rpc()) {
    const Rpc& rpc = scenario.rpcs[*streaming];
    if (const std::string_view why = why_no_stream_launches(scenario, rpc); !why.empty())
      return fmt::format("it cannot launch the stream of {}: {}", rpc.name, why);
  }
  return std::string(scenario.framework->rules.why_not_job(scenario));
}

std::optional<ContextMode> only_context_mode(const Scenario& scenario, const Rpc& rpc, Backend backend) {
  const auto allows = [&](ContextMode mode) {
    Execution split = default_execution(rpc.type, backend);
    split.cp = 2;
    split.cp_mode = mode;
    return why_not_started(scenario, rpc, split).empty();
  };
  if (is_engine(backend) || allows(ContextMode::ring) == allows(ContextMode::ulysses)) return std::nullopt;
  return allows(ContextMode::ring) ? ContextMode::ring : ContextMode::ulysses;
}

OffloadLevels offload_levels(const Scenario& scenario, const Rpc& rpc, Backend backend) {
  return scenario.framework->habits.offload_levels(scenario.software.framework, rpc.type, backend,
                                                   scenario.trains(rpc.model));
}

std::string why_not_launchable(const Scenario& scenario) {
  return why_not_met(scenario, Demand::runs_as_planned);
}

bool a_search_may_mend(const Scenario& scenario) {
  const auto has_a_layout = [&](const Rpc& rpc) {
    if (!rpc.placement) return true;
    const Execution& own = *rpc.placement;
    const Habits& habits = scenario.framework->habits;
    const auto starts_on = [&](Backend backend) {
      return why_not_started(
                 scenario, rpc,
                 without_foreign_choices(scenario, rpc, with_plain_layout(own, rpc.type, backend)))
          .empty();
    };
    if (rpc.type == RpcType::generate) return starts_on(own.backend);
    return starts_on(Backend::megatron) || starts_on(Backend::fsdp) || starts_on(habits.generator);
  };
  return why_no_plan_launches(scenario).empty() && std::ranges::all_of(scenario.rpcs, has_a_layout);
}

std::string why_refused(const Scenario& scenario) { return why_not_met(scenario, Demand::starts); }

}  // namespace sim
