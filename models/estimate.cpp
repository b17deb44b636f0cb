#include "models/estimate.h"

#include "models/kernels/operators.h"
#include "models/memory/pass_memory.h"
#include "models/memory/runtime_memory.h"
#include "models/serving/generation_memory.h"
#include "models/serving/generation_time.h"
#include "models/time/pass_time.h"
#include "models/time/sync_time.h"

namespace sim {
namespace {

/// One device's share, times the tp ranks. Work that the ranks repeat, such as the router's, counts for each.
/// The head runs for `head_tokens`, and the tower for the images of each of the load's sequences.
double model_flops(const RpcSetup& setup, const ModuleTree& tree, const Load& load, double head_tokens,
                   const Images& images) {
  double flops = 0;
  // An engine's drafts are no useful work.
  const int end = setup.type == RpcType::generate ? tree.first_mtp_block : tree.block_count();
  for (int block = 0; block < end; ++block) {
    const Load own = block == kHeadBlock ? Load{head_tokens} : tree.load_on(block, load, images);
    flops += tree.repeats(block) * useful_flops(tree.blocks[block], own, setup.type == RpcType::train);
  }
  return flops * setup.execution.tp;
}

TimeBreakdown estimate_pass(const RpcSetup& setup, const ModuleTree& tree, const Batching& batching,
                            const Images& images, Wanted wanted, RpcCost& cost) {
  if (wanted != Wanted::time) {
    const PassMemory memory(setup, tree, batching);
    cost.stages.reserve(setup.execution.pp);
    for (int stage = 0; stage < setup.execution.pp; ++stage)
      cost.stages.push_back(memory.stage(stage).memory);
  }
  if (wanted == Wanted::memory) return {};
  cost.model_flops = model_flops(setup, tree, batching.useful, batching.useful.tokens, images);
  if (wanted == Wanted::memory_and_flops) return {};
  const TimeBreakdown time = pass_time(setup, tree, batching);
  cost.deviation = batching.deviation * (time.total() - time[TimePart::optimizer]);
  return time;
}

PickedDraws picked_draws(const RpcSetup& setup, const Sequences& sequences, BatchingMemo* memo) {
  const Routing routing = setup.behaviour.engine.routing;
  return memo != nullptr ? memo->pick(sequences, setup.execution.dp, routing)
                         : pick_draws(sequences, setup.execution.dp, routing);
}

double generation_flops(const RpcSetup& setup, const ModuleTree& tree, const Sequences& sequences) {
  Load computed;
  double sampled = 0;
  const int window = tree.window();
  for (const Draw& draw : sequences.few_draws()) {
    for (int i = 0; i < sequences.size(); ++i) {
      computed += Load::of_sequence(draw.length(i) - 1, window);
      sampled += draw.response_length(i);
    }
    for (int first = 0; setup.execution.prefix_cache && first < sequences.size();
         first += draw.samples_per_prompt)
      computed += Load::of_sequence(draw.prompt_length(first), window) * (1 - draw.samples_per_prompt);
  }
  const double share = 1 / static_cast<double>(sequences.few_draws().size());
  return model_flops(setup, tree, computed * share, sampled * share,
                     sequences.workload().images_of_a_prompt());
}

TimeBreakdown estimate_generation(const RpcSetup& setup, const ModuleTree& tree, const Sequences& sequences,
                                  BatchingMemo* memo, Wanted wanted, RpcCost& cost) {
  const Workload& workload = sequences.workload();
  GenerationMemory memory = generation_memory(setup, tree, workload);
  cost.stages = std::move(memory.stages);
  cost.cache_problem = std::move(memory.problem);
  const GenerationTime round =
      wanted == Wanted::memory || wanted == Wanted::memory_and_flops
          ? GenerationTime()
          : generation_time(setup, tree, sequences, memory.cache, picked_draws(setup, sequences, memo));
  const Seconds tail = round.time[TimePart::tail];
  cost.generation = {.saturated = workload.rounds * (round.time.total() - tail),
                     .tail = workload.rounds * tail,
                     .preemptions = workload.rounds * round.preemptions,
                     .cache_sequences = memory.cache.bytes /
                                        std::max(1.0, memory.cache.bytes_for(workload.mean_sequence(), 1))};
  cost.deviation = round.deviation;
  if (wanted != Wanted::memory) cost.model_flops = workload.rounds * generation_flops(setup, tree, sequences);
  return round.time;
}

}  // namespace

Seconds framework_overhead(const RpcSetup& setup, const Sequences& sequences) {
  const Constants& constants = setup.constants;
  const double padded_tokens =
      1.0 * setup.behaviour.padded_batches * sequences.size() * sequences.workload().longest_sequence();
  const double call = constants.call_overhead + setup.behaviour.pass.cleanups * constants.cleanup_overhead;
  return Seconds((setup.type == RpcType::generate ? constants.generate_overhead : call) +
                 padded_tokens * constants.batch_token_overhead);
}

RpcCost given_cost(const GivenCost& given) {
  RpcCost cost{.duration = given.time, .stages = {StageMemory{}}};
  cost.time[TimePart::given] = given.time;
  cost.stages[0].held[MemoryKind::given_static] = given.static_memory;
  cost.stages[0].host.weights = given.static_memory;
  cost.stages[0].active[MemoryKind::given_active] = given.active_memory;
  return cost;
}

RpcCost estimate_rpc(const RpcSetup& setup, const Sequences& sequences, BatchingMemo* memo) {
  return estimate_rpc(setup, build_tree(setup), sequences, memo);
}

RpcCost estimate_rpc(const RpcSetup& setup, const ModuleTree& tree, const Sequences& sequences,
                     BatchingMemo* memo, Wanted wanted) {
  const Constants& constants = setup.constants;
  const Behaviour& behaviour = setup.behaviour;
  const Workload& workload = sequences.workload();
  const auto batching = [&] {
    const int window = tree.window();
    return memo != nullptr ? memo->plan(sequences, setup, window) : plan_batches(sequences, setup, window);
  };
  RpcCost cost{.runtime = Bytes::nearest(RuntimeMemory(setup).total()),
               .process = Bytes::nearest(behaviour.engine.shares_a_process ? 0 : constants.process_memory),
               .keeps_weights_on_host = behaviour.host.offloaded_weights.any(),
               .starts_first = behaviour.engine.starts_first,
               .frees_gradients = behaviour.pass.frees_gradients,
               .borrows_buffers = behaviour.pass.borrows_buffers,
               .host_link = setup.device().host_bandwidth * (is_engine(setup.execution.backend)
                                                                 ? constants.sleep_efficiency
                                                                 : constants.offload_efficiency),
               .cleanup = Seconds(is_engine(setup.execution.backend) ? 0 : constants.cleanup_overhead)};
  TimeBreakdown round =
      setup.type == RpcType::generate
          ? estimate_generation(setup, tree, sequences, memo, wanted, cost)
          : estimate_pass(setup, tree, batching(), workload.images_of_a_prompt(), wanted, cost);
  if (setup.type == RpcType::infer && is_engine(setup.execution.backend))
    claim_at_start_up(setup, tree, workload, cost.stages);
  round[TimePart::overhead] += framework_overhead(setup, sequences);
  cost.time.add(round, workload.rounds);
  cost.deviation *= std::sqrt(workload.rounds);
  cost.duration = std::max(Duration(1), to_duration(cost.time.total()));
  return cost;
}

bool engine_starts(const RpcSetup& setup, const Workload& workload) {
  const ModuleTree tree = build_tree(setup);
  return generation_memory(setup, tree, workload).problem.empty();
}

Duration least_generation_time(const RpcSetup& setup, const Sequences& sequences, BatchingMemo* memo) {
  const ModuleTree tree = build_tree(setup);
  const KvCache cache = generation_memory(setup, tree, sequences.workload()).cache;
  TimeBreakdown round =
      generation_time(setup, tree, sequences, cache, picked_draws(setup, sequences, memo), Replicas::busiest)
          .time;
  round[TimePart::overhead] += framework_overhead(setup, sequences);
  TimeBreakdown time;
  time.add(round, sequences.workload().rounds);
  return to_duration(time.total());
}

SyncCost estimate_sync(const RpcSetup& source, const RpcSetup& destination) {
  const SyncTime sync = sync_time(source, destination, resharding_demand(source, destination));
  return {to_duration(sync.time), sync.bucket};
}

}  // namespace sim
