#include "models/serving/generation_memory.h"

#include <utility>

#include "models/memory/block_memory.h"
#include "models/memory/host_memory.h"
#include "models/memory/model_state.h"
#include "models/memory/runtime_memory.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

/// The engine measures this at start-up, on a step of T = max_batched_tokens that samples S = max_sequences
/// tokens. Every tp rank samples from the whole vocabulary V, while the last hidden states are still alive:
///   workspace = max(the peak of a layer, sampler_bytes x S x V + 2 x T x hidden)
/// Where the experts keep their workspace, it adds to the second term.
Footprint workspace_of(const BlockCounts& counts, const ModuleTree& tree, const RpcSetup& setup) {
  const Execution& execution = setup.execution;
  const EngineBehaviour& behaviour = setup.behaviour.engine;
  const double tokens = 1.0 * execution.max_batched_tokens / execution.cp;
  Footprint largest;
  bool has_experts = false;
  for (int block = 0; block < tree.block_count(); ++block) {
    const Block& running = tree.blocks[block];
    if (counts.all[block] == 0 || running.makes_logits) continue;
    // The whole step may be images.
    const Load load{.tokens = tree.is_vision(block) ? tokens * tree.patches_per_token : tokens};
    const Footprint live = block_memory(running, running.forward, load, false, false).at_peak;
    if (live.total() > largest.total()) largest = live;
    has_experts |= tree.parameters[block].all.expert > 0;
  }
  if (counts.all[kHeadBlock] == 0) return largest;
  const double sampled = (1.0 + execution.draft_tokens) * execution.max_sequences / execution.schedulers();
  Footprint sampling;
  sampling.add(MemoryKind::logits, behaviour.sampler_bytes * sampled * setup.shape.vocab);
  sampling.add(MemoryKind::activations, kHalfBytes * tokens * setup.shape.hidden);
  if (has_experts && behaviour.keeps_expert_workspace) sampling += largest;
  return sampling.total() > largest.total() ? sampling : largest;
}

/// Each meaning of the share comes to
///   cache = memory_fraction x whole - taken.
struct Share {
  double whole = 0;
  double taken = 0;
};

Share share_of(const RpcSetup& setup, double weights, double workspace) {
  const double total = setup.device().memory.real();
  if (!is_engine(setup.execution.backend)) return {total, weights + workspace};
  const EngineBehaviour& behaviour = setup.behaviour.engine;
  const RuntimeMemory runtime(setup);
  const double context = setup.constants.context_memory;
  switch (behaviour.share) {
    case ShareMeaning::weights_and_cache_of_free: return {total - context - runtime.communicators, weights};
    case ShareMeaning::cache_of_free:
      return {total - (runtime.total() - runtime.context + context) - weights - workspace, 0};
    case ShareMeaning::all_of_total: break;
  }
  return {total, weights + workspace + runtime.libraries + runtime.communicators +
                     (behaviour.context_is_in_the_share ? context : 0) +
                     (behaviour.graphs_are_in_the_share ? runtime.graphs : 0)};
}

std::string why_too_small(const RpcSetup& setup, const Share& share, double weights, double longest,
                          double needed) {
  const auto text = [](double bytes) { return rounded_text(Bytes::nearest(std::max(0.0, bytes))); };
  const double fraction = setup.execution.memory_fraction;
  const std::string sequence = fmt::format("one sequence of {} tokens", longest);
  const double least = share.whole > 0 ? std::ceil(100 * (share.taken + needed) / share.whole) / 100 : 2;
  const std::string remedy = least <= 1 ? fmt::format("that needs {:.2f}", least) : "no share is enough";
  if (share.taken == 0) {
    return fmt::format(
        "memory_fraction {} of the {} that weights and workspace leave gives {} a device, but {} takes {}; "
        "{}",
        fraction, text(share.whole), text(fraction * share.whole), sequence, text(needed), remedy);
  }
  const std::string workspace =
      share.taken > weights ? fmt::format(", workspace {}", text(share.taken - weights)) : "";
  return fmt::format("memory_fraction {} gives {} a device, but weights take {}{} and {} {}; {}", fraction,
                     text(fraction * share.whole), text(weights), workspace, sequence, text(needed), remedy);
}

KvCache empty_cache_of(const BlockCounts& counts, const ModuleTree& tree, const RpcSetup& setup) {
  KvCache cache;
  for (int block = kFirstLayerBlock; block < tree.block_count(); ++block) {
    if (counts.all[block] == 0) continue;
    for (const SequenceState& state : tree.blocks[block].cache) {
      cache.bytes_per_sequence += counts.all[block] * state.fixed_bytes / setup.execution.cp;
      if (state.elements_per_token == 0) continue;
      entry_for(cache.layers, state.tokens_kept).bytes_per_token +=
          counts.all[block] * state.elements_per_token * bytes_of(setup.execution.kv_precision) /
          setup.execution.cp;
    }
  }
  return cache;
}

}  // namespace

GenerationMemory generation_memory(const RpcSetup& setup, const ModuleTree& tree, const Workload& workload) {
  const Execution& execution = setup.execution;
  const double longest = execution.max_model_len > 0 ? execution.max_model_len : workload.longest_sequence();
  // Under attention_dp one request's cache lies with one scheduler, so each must have room for it.
  const double longest_at_once = execution.schedulers();
  const double batch = std::min<double>(
      execution.max_sequences, static_cast<double>(divide_rounding_up(workload.sequences(), execution.dp)));

  GenerationMemory memory;
  double least_room = std::numeric_limits<double>::infinity();
  for (const BlockCounts& counts : tree.stages) {
    StageMemory& stage = memory.stages.emplace_back();
    const double weights = weight_bytes(tree.parameters_of(counts), setup);
    stage.held.add(MemoryKind::weights, weights);
    stage.host = host_memory(setup, tree, counts);
    Footprint pool = workspace_of(counts, tree, setup);
    const Share share = share_of(setup, weights, pool.total().real());
    const double left = execution.memory_fraction * share.whole - share.taken;
    KvCache cache = empty_cache_of(counts, tree, setup);
    cache.bytes = std::max(0.0, left);
    const double needed = cache.bytes_for(longest, 1) * longest_at_once;
    if (const double room = left / std::max(needed, 1.0); room < least_room && needed > 0) {
      least_room = room;
      memory.cache = cache;
      if (room < 1) memory.problem = why_too_small(setup, share, weights, longest, needed);
    }
    // An engine claims its whole share at start-up. A trainer that generates allocates what the batch needs.
    const bool engine = is_engine(execution.backend);
    pool.add(MemoryKind::kv_cache,
             engine ? cache.bytes : std::min(cache.bytes, cache.bytes_for(batch * longest, batch)));
    (engine ? stage.held : stage.active) += pool;
  }
  return memory;
}

void claim_at_start_up(const RpcSetup& setup, const ModuleTree& tree, const Workload& workload,
                       std::vector<StageMemory>& stages) {
  const Execution& execution = setup.execution;
  const double longest = workload.longest_sequence();
  const double sequences =
      execution.micro_tokens > 0 ? std::max(1.0, execution.micro_tokens / longest) : execution.micro_batch;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    StageMemory& stage = stages[index];
    stage.held += std::exchange(stage.active, {});
    stage.held.add(MemoryKind::kv_cache,
                   sequences * empty_cache_of(tree.stages[index], tree, setup).bytes_for(longest, 1));
  }
}

double share_that_holds(const RpcSetup& setup, const std::vector<StageMemory>& stages) {
  double most = 0;
  for (const StageMemory& stage : stages) {
    const double weights = stage.held[MemoryKind::weights].real();
    const double cache = stage.held[MemoryKind::kv_cache].real();
    const Share share = share_of(setup, weights, stage.held.total().real() - weights - cache);
    most = std::max(most, share.whole > 0 ? (share.taken + cache) / share.whole : 1);
  }
  return std::min(1.0, std::ceil(100 * most) / 100);
}

}  // namespace sim
