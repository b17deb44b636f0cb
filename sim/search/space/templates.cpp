#include "sim/search/space/templates.h"

#include <utility>

#include "scenarios/format/limits.h"
#include "scenarios/launchable.h"
#include "scenarios/legal_layouts.h"

namespace sim::search {
namespace {

constexpr int kSequencesOfASmallEngine = 64;

Backend other_trainer(Backend backend) {
  return backend == Backend::fsdp ? Backend::megatron : Backend::fsdp;
}

/// Of the estimated entries on the same side, that of the model's train RPC, else of the model, else any.
const Execution* entry_to_follow(const Scenario& scenario, const Rpc& rpc) {
  const Execution* best = nullptr;
  int best_rank = -1;
  for (const Rpc& other : scenario.rpcs) {
    const bool same_side = (other.type == RpcType::generate) == (rpc.type == RpcType::generate);
    if (!other.placement || other.placement->cost || !same_side) continue;
    if (rpc.type != RpcType::generate && is_engine(other.placement->backend)) continue;
    const int rank = (other.model == rpc.model ? 2 : 0) + (other.type == RpcType::train ? 1 : 0);
    if (rank <= best_rank) continue;
    best_rank = rank;
    best = &*other.placement;
  }
  return best;
}

/// Where the framework has one backend for several RPCs, it is that of the first trainer that the user has
/// placed.
std::optional<Backend> backend_in_common(const Scenario& scenario, const Rpc& rpc) {
  for (const Rpc& other : scenario.rpcs) {
    if (other.type != RpcType::train || !other.placement) continue;
    if (&other == &rpc) break;
    if (settings_shared_by(scenario, other, rpc).contains(Shared::backend)) return other.placement->backend;
  }
  return std::nullopt;
}

/// Settings that only the old backend has go back to their defaults.
Execution on_backend(Backend backend, Execution e, const Scenario& scenario, const Rpc& rpc) {
  if (backend != e.backend && rpc.type != RpcType::generate) {
    const Execution old = std::exchange(e, default_execution(rpc.type, backend));
    e.sync = old.sync;
    if (!is_engine(backend) && !is_engine(old.backend)) {
      e.precision = old.precision;
      e.padded = old.padded;
      e.flash_attention = old.flash_attention;
      e.entropy = old.entropy;
      e.expandable_segments = old.expandable_segments;
    }
  }
  e.backend = backend;
  e.cp_mode = only_context_mode(scenario, rpc, backend).value_or(e.cp_mode);
  return without_foreign_choices(scenario, rpc, std::move(e));
}

}  // namespace

Execution template_for(const Scenario& scenario, int rpc) {
  const Rpc& call = scenario.rpcs[rpc];
  const Habits& habits = scenario.framework->habits;
  Execution base =
      default_execution(call.type, call.type == RpcType::generate ? habits.generator : habits.trainer);
  if (call.placement) {
    base = *call.placement;
  } else {
    if (const Execution* other = entry_to_follow(scenario, call)) base = *other;
    base.sync = {call.staleness == 0 && !scenario.streaming_rpc() ? habits.on_policy_sync : SyncMode::push};
    base.max_model_len = 0;
    if (scenario.shape_of(call).head == Head::value) base.fused_loss = false;
  }
  // An entry that is illegal must not make every layout so.
  if (base.max_model_len < call.workload.longest_sequence()) base.max_model_len = 0;
  const auto keep_to_the_engines_limits = [&](Execution& e) {
    const auto limits = scenario.framework->rules.only_engine_limits(scenario.software.framework);
    if (!limits || call.type != RpcType::generate) return;
    e.max_sequences = limits->sequences;
    e.max_batched_tokens = limits->batched_tokens;
  };
  keep_to_the_engines_limits(base);
  base.max_batched_tokens = std::max(base.max_batched_tokens, base.max_sequences);
  const Execution plain;
  base.mesh = plain.mesh;
  for (const auto member :
       {&Execution::tp, &Execution::pp, &Execution::cp, &Execution::dp, &Execution::vpp, &Execution::ep,
        &Execution::etp, &Execution::zero, &Execution::shard_size, &Execution::micro_batch,
        &Execution::micro_tokens, &Execution::logits_chunk, &Execution::mlp_chunk})
    base.*member = plain.*member;
  base.stage_layers = plain.stage_layers;
  base.memory_fraction = plain.memory_fraction;
  base.offload = plain.offload;
  base.recompute = plain.recompute;
  for (const Backend backend : {backend_in_common(scenario, call).value_or(base.backend), habits.trainer,
                                other_trainer(habits.trainer), habits.generator}) {
    Execution plainest = default_execution(call.type, backend);
    plainest.sync = base.sync;
    keep_to_the_engines_limits(plainest);
    if (why_not_launchable(scenario, call, plainest).empty())
      return on_backend(backend, base, scenario, call);
  }
  return on_backend(base.backend, base, scenario, call);
}

std::vector<Execution> within_limits(const Scenario& scenario, const Rpc& rpc, const Execution& base) {
  std::vector<Execution> templates{base};
  // A change of backend resets other keys, so it comes first.
  if (const Limit* backends = rpc.limit_on("backend")) {
    templates.clear();
    for (const Execution& value : backends->values)
      templates.push_back(on_backend(value.backend, base, scenario, rpc));
  }
  for (const Limit& limit : rpc.limits) {
    // These follow from a plan's other choices.
    if (limit.key == "backend" || limit.key == "mesh" || limit.key == "dp" || limit.key == "offload")
      continue;
    for (const Execution& known : std::exchange(templates, {})) {
      for (const Execution& value : limit.values)
        templates.push_back(with_setting_of(value, limit.key, known, rpc.type));
    }
  }
  for (Execution& e : templates) {
    if (rpc.limit_on("max_batched_tokens") == nullptr)
      e.max_batched_tokens = std::max(e.max_batched_tokens, e.max_sequences);
  }
  return templates;
}

std::optional<Execution> alternative_to(const Execution& base, Alternative alternative,
                                        const Scenario& scenario, const Rpc& rpc) {
  const bool is_a_pass = rpc.type != RpcType::generate && !is_engine(base.backend);
  Execution e = base;
  switch (alternative) {
    case Alternative::other_trainer:
      if (is_a_pass && rpc.limit_on("backend") == nullptr)
        e = on_backend(other_trainer(e.backend), e, scenario, rpc);
      break;
    case Alternative::other_cpu_optimizer:
      // FSDP keeps the weights on the host too, so there it holds for every pass of a trained model.
      if (is_a_pass && rpc.limit_on("cpu_optimizer") == nullptr &&
          (rpc.type == RpcType::train || (e.backend == Backend::fsdp && scenario.trains(rpc.model)))) {
        e.cpu_optimizer = !e.cpu_optimizer;
        if (e.cpu_optimizer && e.fsdp_version == 1) e.fsdp_version = 2;
      }
      break;
    case Alternative::small_engine:
      if (rpc.type != RpcType::generate) break;
      if (rpc.limit_on("max_sequences") == nullptr)
        e.max_sequences = std::min(e.max_sequences, kSequencesOfASmallEngine);
      if (rpc.limit_on("cuda_graph") == nullptr) {
        e.cuda_graph = false;
        e.largest_graph = 0;
      }
  }
  return e == base ? std::nullopt : std::optional(std::move(e));
}

bool may_choose(const Scenario& scenario, const Rpc& rpc, const Execution& execution) {
  return why_not_launchable(scenario, rpc, execution).empty() && broken_limit(rpc, execution) == nullptr &&
         is_legal(scenario, rpc, execution);
}

}  // namespace sim::search
