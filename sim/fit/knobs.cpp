#include "sim/fit/knobs.h"

#include "models/memory/chunking.h"
#include "scenarios/launchable.h"
#include "scenarios/legal_layouts.h"
#include "sim/fit/launch_limits.h"

namespace sim {
namespace {

constexpr int kSliceStep = 256;
constexpr int kTokenStep = 1024;
constexpr int kMostDoublings = 5;
using E = Execution;

template <class Value, class Set>
Knob knob(std::string_view key, std::vector<int> rpcs, bool ordered, std::vector<Value> values, Set set) {
  const int count = static_cast<int>(values.size());
  return {key, std::move(rpcs), count, ordered,
          [values = std::move(values), set](E& e, int rpc, int value) { set(e, rpc, values[value]); }};
}

template <class Value>
Knob member_knob(std::string_view key, std::vector<int> rpcs, bool ordered, std::vector<Value> values,
                 Value E::*member) {
  return knob(key, std::move(rpcs), ordered, std::move(values),
              [member](E& e, int /*rpc*/, const Value& value) { e.*member = value; });
}

/// `first`, then the multiples of `step` above it and below `end`; thinned out if they are many.
std::vector<int> rising(int first, double end, int step) {
  std::vector<int> values;
  for (std::int64_t value = first; static_cast<double>(value) < std::min(end, 1e9);
       value = (value + value / 64) / step * step + step) {
    values.push_back(static_cast<int>(value));
  }
  return values;
}

std::vector<int> doublings(int from, std::int64_t most) {
  std::vector<int> values;
  for (std::int64_t value = 2 * std::int64_t{from}; value <= most && std::ssize(values) < kMostDoublings;
       value *= 2)
    values.push_back(static_cast<int>(value));
  return values;
}

std::vector<double> hundredths(int first, int last, int step = 1) {
  std::vector<double> values;
  for (int value = first; value <= last; value += step) values.push_back(value / 100.0);
  return values;
}

/// Gives a few legal counts above `from`, each about twice the last, and none above `limit`.
std::vector<int> larger_counts(const MicroBatchSizes& sizes, int from, std::int64_t limit) {
  std::vector<int> values;
  for (std::optional<int> size = sizes.about_twice(from);
       size && *size <= limit && std::ssize(values) < kMostDoublings; size = sizes.about_twice(*size))
    values.push_back(*size);
  return values;
}

/// Gives the legal counts below `now`, rising. Where the powers of two are all legal, they are enough.
std::vector<int> smaller_counts(const MicroBatchSizes& sizes, int now) {
  std::vector<int> values = doublings(1, now - 1);
  if (now > 1) values.insert(values.begin(), 1);
  if (std::ranges::all_of(values, [&](int size) { return sizes.allows(size); })) return values;
  values.clear();
  for (std::optional<int> size = sizes.below(now); size; size = sizes.below(*size)) values.push_back(*size);
  std::ranges::reverse(values);
  return values;
}

int layers_of_fullest_stage(const E& e, const ModelShape& shape) {
  const std::vector<int> split = layers_per_virtual_stage(e, shape.layers);
  return *std::max_element(split.begin(), split.end());
}

/// Splits that move layers from the first or the last stage to the others.
std::vector<StageSplit> other_splits(const E& e, const ModelShape& shape) {
  constexpr int kMostLayersMoved = 4;
  std::vector<StageSplit> splits{{.automatic = true}};
  for (const bool from_last : {false, true}) {
    std::vector<int> split = layers_per_virtual_stage(e, shape.layers);
    int& giver = from_last ? split.back() : split.front();
    for (int moved = 0; moved < kMostLayersMoved && giver > 0; ++moved) {
      // Later stages hold fewer micro-batches, so they take layers first.
      const int spared = split.size() > 2 || from_last ? 1 : 0;
      ++*std::min_element(split.rbegin() + spared, split.rend() - (from_last ? 0 : 1));
      --giver;
      splits.push_back({.listed = split});
    }
  }
  return splits;
}

void add_layout_knobs(const Scenario& scenario, const std::vector<int>& rpcs, const E& now,
                      std::vector<Knob>& knobs) {
  const ModelShape& shape = scenario.shape_of(scenario.rpcs[rpcs.front()]);
  const bool engine = is_engine(now.backend);
  const int devices = now.mesh.size();
  knobs.push_back(knob("tp", rpcs, false, doublings(now.tp, std::int64_t{now.tp} * now.dp),
                       [](E& e, int /*rpc*/, int tp) { set_tp(e, tp); }));
  std::vector<int> depths;
  for (int pp = now.pp + 1;
       pp <= std::min(shape.layers, now.pp * now.dp) && std::ssize(depths) < kMostDoublings; ++pp) {
    if (now.pp * now.dp % pp == 0) depths.push_back(pp);
  }
  knobs.push_back(knob("pp", rpcs, false, depths, [&scenario](E& e, int rpc, int pp) {
    set_stages(e, pp, scenario.shape_of(scenario.rpcs[rpc]));
  }));
  if (now.pp > 1)
    knobs.push_back(member_knob("stage_layers", rpcs, false, other_splits(now, shape), &E::stage_layers));
  if (shape.experts > 0)
    knobs.push_back(
        member_knob("ep", rpcs, false, doublings(now.ep, std::min(shape.experts, devices)), &E::ep));
  if (std::any_of(rpcs.begin(), rpcs.end(),
                  [&](int rpc) { return scenario.rpcs[rpc].type == RpcType::generate; }) ||
      engine)
    return;
  knobs.push_back(knob("cp", rpcs, false, doublings(now.cp, std::int64_t{now.cp} * now.dp),
                       [&scenario](E& e, int rpc, int cp) { set_cp(e, cp, scenario, scenario.rpcs[rpc]); }));
  knobs.push_back(member_knob("zero", rpcs, false, rising(now.zero + 1, 4, 1), &E::zero));
  if (now.shard_ranks() < now.dp * now.cp)
    knobs.push_back(member_knob("shard_size", rpcs, false, std::vector{0}, &E::shard_size));
}

/// On FSDP it keeps the shards on the host, and so holds for every RPC of the trainer's copy.
Knob cpu_optimizer_knob(const Scenario& scenario, int trainer, const E& now, bool value) {
  std::vector<int> rpcs{trainer};
  const Copies copies(scenario);
  for (int rpc = 0; rpc < std::ssize(scenario.rpcs) && now.backend == Backend::fsdp; ++rpc) {
    if (rpc != trainer && copies.copy_of(rpc) == copies.copy_of(trainer)) rpcs.push_back(rpc);
  }
  return member_knob("cpu_optimizer", rpcs, false, std::vector{value}, &E::cpu_optimizer);
}

void add_recompute_knobs(int rpc, const E& now, const ModelShape& shape, std::vector<Knob>& knobs) {
  if (now.recompute.whole_layers == Recompute::kEveryLayer) return;
  std::vector<Recompute> layers{{.whole_layers = Recompute::kEveryLayer}};
  for (int count = layers_of_fullest_stage(now, shape) - 1; count > now.recompute.whole_layers; --count)
    layers.push_back({.whole_layers = count});
  knobs.push_back(member_knob("recompute", {rpc}, true, layers, &E::recompute));
  if (now.recompute.whole_layers > 0) return;
  using enum LayerPart;
  std::vector<Recompute> parts{
      {.parts = {attention}}, {.parts = {norm}}, {.parts = {norm, shape.experts > 0 ? moe : mlp}}};
  if (shape.experts > 0) parts.push_back({.parts = {norm, moe_act}});
  knobs.push_back(member_knob("recompute", {rpc}, false, parts, &E::recompute));
}

void add_pass_knobs(const Scenario& scenario, int index, const E& now, std::vector<Knob>& knobs) {
  const Rpc& rpc = scenario.rpcs[index];
  const ModelShape& shape = scenario.shape_of(rpc);
  const int longest = rpc.workload.longest_sequence();
  if (now.micro_tokens > 0) {
    knobs.push_back(member_knob("micro_tokens", {index}, true, rising(longest, now.micro_tokens, kTokenStep),
                                &E::micro_tokens));
  } else {
    const std::vector<int> sizes = smaller_counts(micro_batch_sizes_for(scenario, rpc, now), now.micro_batch);
    knobs.push_back(member_knob("micro_batch", {index}, true, sizes, &E::micro_batch));
  }
  const double tokens = (now.micro_tokens > 0 ? now.micro_tokens : 1.0 * now.micro_batch * longest) / now.cp;
  const auto slices_below = [&](int slice) {
    return rising(kSliceStep, slice > 0 ? slice : tokens, kSliceStep);
  };
  std::vector<int> slices = slices_below(now.logits_chunk);
  if (const std::optional<int> only = only_logits_chunk(scenario, now.backend))
    slices =
        *only < (now.logits_chunk > 0 ? now.logits_chunk : tokens) ? std::vector{*only} : std::vector<int>();
  if (shape.head == Head::lm)
    knobs.push_back(member_knob("logits_chunk", {index}, true, slices, &E::logits_chunk));
  slices = slices_below(now.mlp_chunk);
  std::erase_if(slices, [&](int slice) {
    E sliced = now;
    sliced.mlp_chunk = slice;
    return why_not_launchable(scenario, rpc, sliced) != why_not_launchable(scenario, rpc, now);
  });
  knobs.push_back(member_knob("mlp_chunk", {index}, true, slices, &E::mlp_chunk));
  if (rpc.type != RpcType::train) return;
  if (!now.cpu_optimizer) knobs.push_back(cpu_optimizer_knob(scenario, index, now, true));
  if (!now.activation_offload)
    knobs.push_back(
        member_knob("activation_offload", {index}, false, std::vector{true}, &E::activation_offload));
  add_recompute_knobs(index, now, shape, knobs);
}

/// Down to the least that still holds one sequence.
Knob smaller_cache_knob(int rpc, const E& now, Trials& trials) {
  const int below = static_cast<int>(std::ceil(100 * now.memory_fraction - 1e-6)) - 1;
  const int spare = largest_slice(below, [&](int steps_down) {
                      E smaller = now;
                      smaller.memory_fraction = (below + 1 - steps_down) / 100.0;
                      const CostedExecution* costed = trials.costed(rpc, smaller);
                      return costed != nullptr && costed->cost.cache_problem.empty();
                    }).value_or(0);
  return member_knob("memory_fraction", {rpc}, true, hundredths(below + 1 - spare, below),
                     &E::memory_fraction);
}

void add_spending_knobs(const Scenario& scenario, int index, const E& now, std::vector<Knob>& knobs) {
  const Rpc& rpc = scenario.rpcs[index];
  const ModelShape& shape = scenario.shape_of(rpc);
  if (rpc.type == RpcType::generate) {
    constexpr int kStep = 5;
    const int next = static_cast<int>(100 * now.memory_fraction + 1e-6) / kStep * kStep + kStep;
    knobs.push_back(member_knob("memory_fraction", {index}, false, hundredths(next, 100 - kStep, kStep),
                                &E::memory_fraction));
    return;
  }
  if (now.micro_tokens > 0) {
    knobs.push_back(
        member_knob("micro_tokens", {index}, false, doublings(now.micro_tokens, 1 << 30), &E::micro_tokens));
  } else {
    const MicroBatchSizes sizes = micro_batch_sizes_for(scenario, rpc, now);
    knobs.push_back(member_knob("micro_batch", {index}, false,
                                larger_counts(sizes, now.micro_batch, rpc.workload.sequences()),
                                &E::micro_batch));
  }
  if (now.logits_chunk > 0)
    knobs.push_back(member_knob("logits_chunk", {index}, false, std::vector{0}, &E::logits_chunk));
  if (now.mlp_chunk > 0)
    knobs.push_back(member_knob("mlp_chunk", {index}, false, std::vector{0}, &E::mlp_chunk));
  if (rpc.type != RpcType::train) return;
  if (now.cpu_optimizer) knobs.push_back(cpu_optimizer_knob(scenario, index, now, false));
  if (now.activation_offload)
    knobs.push_back(
        member_knob("activation_offload", {index}, false, std::vector{false}, &E::activation_offload));
  if (now.recompute == Recompute()) return;
  const int layers = std::min(now.recompute.whole_layers, layers_of_fullest_stage(now, shape));
  std::vector<Recompute> fewer{{}};
  for (int quarters = 1; quarters < 4 && layers >= 4; ++quarters)
    fewer.push_back({.whole_layers = layers * quarters / 4});
  knobs.push_back(member_knob("recompute", {index}, false, fewer, &E::recompute));
}

bool all_estimated(const std::vector<int>& rpcs, const Placement& placement) {
  return std::none_of(rpcs.begin(), rpcs.end(), [&](int rpc) { return placement[rpc].cost.has_value(); });
}

/// Gives the settings that a framework may have once for two RPCs, and that this key changes.
SharedSettings shared_through(std::string_view key) {
  using enum Shared;
  if (key == "tp" || key == "pp" || key == "cp" || key == "ep") return kSharedGrids;
  if (key == "zero") return {deepspeed_grid};
  if (key == "cpu_optimizer") return {cpu_optimizer, fsdp_version};
  if (key.starts_with("micro_")) return {micro_batch_size, micro_tokens};
  if (key == "logits_chunk") return {logits_chunk};
  if (key == "mlp_chunk") return {mlp_chunk};
  if (key == "recompute") return {recompute};
  return key == "memory_fraction" ? SharedSettings{engine_limits} : SharedSettings();
}

/// Extends each knob to the RPCs that share its setting. Of two that then are the same, the one with more
/// values stays, and none stays that has no value.
std::vector<Knob> tied_together(const Scenario& scenario, std::vector<Knob> knobs) {
  std::vector<Knob> tied;
  for (Knob& one : knobs) {
    const std::size_t own = one.rpcs.size();
    one.rpcs = with_those_sharing(scenario, shared_through(one.key), std::move(one.rpcs));
    const auto same = std::ranges::find_if(tied, [&](const Knob& other) {
      return one.rpcs.size() > own && other.key == one.key && other.rpcs == one.rpcs;
    });
    if (same == tied.end()) {
      if (one.values > 0) tied.push_back(std::move(one));
    } else if (one.values > same->values) {
      *same = std::move(one);
    }
  }
  return tied;
}

}  // namespace

void refill_dp(Execution& e) {
  e.dp = static_cast<int>(std::max<std::int64_t>(1, e.mesh.size() / (std::int64_t{e.tp} * e.cp * e.pp)));
  if (e.shard_size > e.dp * e.cp) e.shard_size = 0;
}

void set_tp(Execution& e, int tp) {
  const bool engine = is_engine(e.backend);
  if (e.etp == e.tp && (engine || e.ep == 1)) e.etp = tp;
  if (engine && e.ep == e.tp && e.ep > 1) e.ep = tp;
  e.tp = tp;
  refill_dp(e);
}

void set_cp(Execution& e, int cp, const Scenario& scenario, const Rpc& rpc) {
  // FSDP's first split of the context is by Ulysses, unless the framework allows only another way.
  if (e.backend == Backend::fsdp && e.cp == 1 && cp > 1 &&
      only_context_mode(scenario, rpc, e.backend).value_or(ContextMode::ulysses) == ContextMode::ulysses)
    e.cp_mode = ContextMode::ulysses;
  e.cp = cp;
  refill_dp(e);
}

void set_stages(Execution& execution, int pp, const ModelShape& shape) {
  if (pp == execution.pp) return;
  execution.pp = pp;
  if (pp == 1) execution.vpp = 1;
  execution.stage_layers = {.automatic = execution.stage_layers.automatic ||
                                         shape.layers % (std::int64_t{pp} * execution.vpp) != 0};
  refill_dp(execution);
}

std::vector<std::vector<int>> rpcs_by_copy(const Scenario& scenario) {
  const Copies copies(scenario);
  std::vector<std::vector<int>> rpcs(copies.size());
  for (int rpc = 0; rpc < std::ssize(scenario.rpcs); ++rpc) {
    if (copies.copy_of(rpc) >= 0) rpcs[copies.copy_of(rpc)].push_back(rpc);
  }
  return rpcs;
}

std::vector<Knob> saving_knobs(Trials& trials) {
  const Scenario& scenario = trials.scenario();
  const Placement now = placement_of(scenario);
  std::vector<Knob> knobs;
  for (const std::vector<int>& rpcs : rpcs_by_copy(scenario)) {
    const auto stays = [&](int rpc) { return now[rpc].offload != kOffloadAll; };
    if (std::any_of(rpcs.begin(), rpcs.end(), stays))
      knobs.push_back(member_knob("offload", rpcs, false, std::vector{kOffloadAll}, &E::offload));
    if (all_estimated(rpcs, now)) add_layout_knobs(scenario, rpcs, now[rpcs.front()], knobs);
    for (const int index : rpcs) {
      const Rpc& rpc = scenario.rpcs[index];
      if (now[index].cost) continue;
      if (rpc.type == RpcType::generate) {
        knobs.push_back(smaller_cache_knob(index, now[index], trials));
      } else {
        add_pass_knobs(scenario, index, now[index], knobs);
      }
    }
  }
  return tied_together(scenario, std::move(knobs));
}

std::vector<Knob> spending_knobs(const Scenario& scenario) {
  const Placement now = placement_of(scenario);
  std::vector<Knob> knobs;
  for (const std::vector<int>& rpcs : rpcs_by_copy(scenario)) {
    const E& first = now[rpcs.front()];
    if (!first.offload.empty())
      knobs.push_back(member_knob("offload", rpcs, false, std::vector{Offload()}, &E::offload));
    if (all_estimated(rpcs, now) && !is_engine(first.backend))
      knobs.push_back(member_knob("zero", rpcs, false, rising(1, first.zero, 1), &E::zero));
    for (const int index : rpcs) {
      if (!now[index].cost) add_spending_knobs(scenario, index, now[index], knobs);
    }
  }
  return tied_together(scenario, std::move(knobs));
}

}  // namespace sim
