#include "models/serving/generation_memory.h"

#include "models/memory/pass_memory.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

/// The engine measures this at start-up, on a step of max_batched_tokens that samples max_sequences tokens.
Footprint workspace_of(const BlockCounts& counts, const ModuleTree& tree, const Execution& execution) {
  Footprint largest;
  for (int block = 0; block < tree.block_count(); ++block) {
    if (counts.all[block] == 0) continue;
    const double tokens = block == kHeadBlock ? execution.max_sequences : execution.max_batched_tokens;
    const Block& running = tree.blocks[block];
    const Footprint live =
        block_memory(running, running.forward, {.tokens = tokens / execution.cp}, false, false).at_peak;
    if (live.total() > largest.total()) largest = live;
  }
  return largest;
}

KvCache empty_cache_of(const BlockCounts& counts, const ModuleTree& tree, const RpcSetup& setup) {
  KvCache cache;
  for (int block = kFirstLayerBlock; block < tree.block_count(); ++block) {
    if (counts.all[block] == 0) continue;
    for (const SequenceState& state : tree.blocks[block].cache) {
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
  const double device_memory = setup.device().memory.real();
  const double share = execution.memory_fraction * device_memory;
  const double longest = execution.max_model_len > 0 ? execution.max_model_len : workload.longest_sequence();
  // Under attention_dp one request's cache lies on one rank, so every rank must have room for it.
  const double longest_at_once = execution.attention_dp ? execution.tp : 1;
  const double batch = std::min<double>(
      execution.max_sequences, static_cast<double>(divide_rounding_up(workload.sequences(), execution.dp)));

  GenerationMemory memory;
  double least_room = std::numeric_limits<double>::infinity();
  for (const BlockCounts& counts : tree.stages) {
    StageMemory& stage = memory.stages.emplace_back();
    stage.held.add(MemoryKind::weights, weight_bytes(tree.parameters_of(counts), execution));
    Footprint pool = workspace_of(counts, tree, execution);
    const Bytes taken = stage.held.total() + pool.total();
    KvCache cache = empty_cache_of(counts, tree, setup);
    cache.bytes = std::max(0.0, share - taken.real());
    const double needed = cache.bytes_for(longest, 1) * longest_at_once;
    if (const double room = (share - taken.real()) / std::max(needed, 1.0); room < least_room && needed > 0) {
      least_room = room;
      memory.cache = cache;
      if (room < 1) {
        memory.problem = fmt::format(
            "memory_fraction {} gives {} a device, but weights take {}, workspace {} and one sequence of {} "
            "tokens {}; that needs {:.2f}",
            execution.memory_fraction, rounded_text(Bytes::nearest(share)), rounded_text(stage.held.total()),
            rounded_text(pool.total()), longest, rounded_text(Bytes::nearest(needed)),
            std::ceil(100 * (taken.real() + needed) / device_memory) / 100);
      }
    }
    // An engine claims its whole share at start-up. A trainer that generates allocates what the batch needs.
    const bool engine = is_engine(execution.backend);
    pool.add(MemoryKind::kv_cache,
             engine ? cache.bytes : std::min(cache.bytes, cache.bytes_for(batch * longest, batch)));
    (engine ? stage.held : stage.active) += pool;
  }
  return memory;
}

}  // namespace sim
