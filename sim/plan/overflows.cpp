#include "sim/plan/overflows.h"

#include "models/memory/chunking.h"
#include "models/memory/pass_memory.h"

namespace sim {
namespace {

/// Gives, for each pipeline stage, the most active memory that the RPC could have.
std::vector<Bytes> room_for(const Evaluator& evaluator, int rpc) {
  const std::vector<StageMemory>& stages = evaluator.plan()[rpc].costed->cost.stages;
  std::vector room(stages.size(), Bytes(Bytes::kLargest));
  Ledger ledger(evaluator);
  for (ledger.restart(); ledger.next_stretch();) {
    const int stage = ledger.stage_of(rpc);
    if (stage < 0) continue;
    const Bytes free = ledger.capacity() - ledger.resident_total() - ledger.added_total(rpc);
    room[stage] = std::min(room[stage], stages[stage].active.total() + free);
  }
  return room;
}

std::optional<Overflow> overflow_of(const Evaluator& evaluator, int rpc) {
  const Execution execution = evaluator.plan()[rpc].execution();
  const RpcSetup setup = evaluator.costing().setup(rpc, execution);
  const Sequences& sequences = evaluator.costing().sequences_of(rpc);
  const int most_possible = static_cast<int>(std::min(most_tokens_possible(sequences, setup), 1e9));
  if (most_possible <= fullest_loads(sequences, setup).worst.tokens) return std::nullopt;

  const ModuleTree tree = build_tree(setup);
  const Batching usual = plan_batches(sequences, setup, tree.window());
  const std::vector<Bytes> room = room_for(evaluator, rpc);
  const auto most_tokens_that_fit = [&](bool in_every_micro_batch) {
    const auto fits = [&](int tokens) {
      Batching batching = usual;
      FullestLoads& loads = batching.fullest;
      loads.worst = loads.worst * (1.0 * tokens / execution.cp / loads.worst.tokens);
      if (loads.worst.tokens > loads.share.tokens) loads.share = loads.worst;
      if (in_every_micro_batch || loads.usual.tokens > loads.worst.tokens) loads.usual = loads.worst;
      const PassMemory memory(setup, tree, batching);
      for (int stage = 0; stage < execution.pp; ++stage) {
        if (memory.stage(stage).memory.active.total() > room[stage]) return false;
      }
      return true;
    };
    return largest_slice(most_possible, fits).value_or(0);
  };
  const int limit = most_tokens_that_fit(false);
  if (limit == most_possible) return std::nullopt;

  const int longest = sequences.workload().longest_sequence();
  Overflow overflow{rpc, chance_of_a_fuller_one(limit, Overflow::kSteps, sequences, setup),
                    std::max(longest, most_tokens_that_fit(true)), std::max(1, limit / longest)};
  // Most frameworks want a micro-batch that divides a replica's share.
  while (sequences_of_a_replica(sequences, setup) % overflow.safe_micro_batch != 0)
    --overflow.safe_micro_batch;
  return overflow.chance > 0 ? std::optional(overflow) : std::nullopt;
}

}  // namespace

std::vector<Overflow> find_overflows(const Evaluator& evaluator) {
  std::vector<Overflow> overflows;
  for (int rpc = 0; rpc < std::ssize(evaluator.plan()); ++rpc) {
    const CostedExecution* costed = evaluator.plan()[rpc].costed;
    if (costed == nullptr || !costed->estimated || evaluator.scenario().rpcs[rpc].type == RpcType::generate)
      continue;
    if (const std::optional<Overflow> overflow = overflow_of(evaluator, rpc)) overflows.push_back(*overflow);
  }
  return overflows;
}

}  // namespace sim
