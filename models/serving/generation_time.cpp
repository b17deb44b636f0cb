#include "models/serving/generation_time.h"

#include <unordered_map>

#include "models/architecture/modules/builder.h"
#include "models/kernels/operators.h"
#include "models/serving/continuous_batching.h"
#include "models/serving/speculation.h"

namespace sim {
namespace {

/// Gives the share of the host's work on a step that the device waits for.
double exposed_host_share(const RpcSetup& setup) {
  return setup.behaviour.engine.steps.schedules_ahead ? 1 - setup.constants.scheduling_overlap : 1;
}

/// The scheduler knows only sliding windows. For chunks, this gives the window that leaves as many pairs in a
/// sequence of length L:
///   pairs = (L^2 - (L - window)^2) / 2
int window_like(Reach reach, double length) {
  if (reach.mask == Reach::Mask::latest || length <= reach.window) return reach.window;
  return static_cast<int>(std::ceil(length - std::sqrt(length * length - 2 * reach.pairs_in(length))));
}

/// Costs an engine's steps from the module tree, and remembers them.
class EngineStepTimer {
 public:
  EngineStepTimer(const RpcSetup& setup, const ModuleTree& tree)
      : setup_(setup),
        tree_(tree),
        operators_(setup),
        pipeline_(widest_group(setup.cluster, setup.execution.mesh, setup.execution.devices_per_stage(),
                               setup.execution.pp)),
        drafts_(setup.execution.draft_tokens),
        yield_(tokens_of_a_step(drafts_, setup.execution.draft_acceptance)) {
    for (const AttentionCost& layers : attention(0))
      per_sequence_ += setup.constants.decode_ramp * layers.per_cached_token * yield_;
  }

  double yield() const { return yield_; }

  EngineStepCost operator()(int tokens, int sequences) {
    if (tokens != sequences) return cost_of_a_token(tokens, sequences);
    if (std::ssize(decoding_) <= sequences) decoding_.resize(sequences + 1);
    EngineStepCost& cost = decoding_[sequences];
    if (cost.compute == Seconds()) cost = cost_of_a_token(tokens, sequences);
    return cost;
  }

  /// For each token that a query sees, decoding reads its cache entry and prefill does a pair's FLOPs.
  ByWindow<AttentionCost> attention(int longest_sequence) const {
    const Execution& execution = setup_.execution;
    const KernelTimer& kernels = operators_.kernels();
    ByWindow<AttentionCost> costs;
    for (int block = kFirstLayerBlock; block < tree_.block_count(); ++block) {
      // The drafter runs once over a prompt, and once for each draft, however many modules it has.
      const double layers = (tree_.is_mtp(block) ? 1.0 : tree_.repeats(block)) / execution.cp;
      const double reads = (tree_.is_mtp(block) ? drafts_ : 1) / yield_;
      for (const Operation& operation : tree_.blocks[block].operations) {
        const auto* work = std::get_if<Attention>(&operation.work);
        if (work == nullptr || work->cache_elements_per_token == 0) continue;
        // One read of the cache serves the queries of all the drafts.
        Attention checking = *work;
        if (!tree_.is_mtp(block)) checking.decode_flops_per_pair *= 1 + drafts_;
        AttentionCost& cost = entry_for(costs, window_like(work->reach, longest_sequence));
        cost.per_cached_token += layers * reads * kernels.per_cached_token(checking, execution.kv_precision);
        cost.per_pair += layers * kernels.per_pair(*work);
      }
    }
    return costs;
  }

  /// Gives the device's time for the tower to see `images`.
  Seconds seeing(const Images& images) const {
    BlockTime sum;
    for (int index = tree_.first_vision_block; index < tree_.first_mtp_block && images.count > 0; ++index) {
      const Block& block = tree_.blocks[index];
      const Load load = tree_.load_on(index, {.sequences = 1}, images);
      sum.add(operators_.time(block, block.forward, load).forward, tree_.repeats(index));
    }
    return (sum.compute + sum.tp) / (setup_.execution.attention_dp ? setup_.execution.tp : 1);
  }

 private:
  EngineStepCost cost_of_a_token(int tokens, int sequences) {
    const EngineStepCost step = cost_of(tokens, sequences);
    if (drafts_ == 0 || sequences == 0) return step;
    return for_one_token(step, tokens == sequences ? step : cost_of(sequences, sequences), yield_);
  }

  /// Gives the time of a block for one of so many `parts` of a batch.
  BlockTime time_of(int index, int tokens, int sequences, int parts) const {
    const Block& block = tree_.blocks[index];
    const auto part_of = [&](int count) { return count * (1.0 / parts) / setup_.execution.cp; };
    return operators_.time(block, block.forward, {.tokens = part_of(tokens), .sequences = part_of(sequences)})
        .forward;
  }

  /// The layers run over all the tokens and drafts, and so does the drafter to catch up. Only a recurrent
  /// layer's time depends on whose tokens they are.
  const BlockTime& time_of_body(int tokens, int sequences, int parts) {
    const auto [known, is_new] = bodies_.try_emplace(std::int64_t{parts} << 32 | tokens);
    BlockTime& sum = known->second;
    if (!is_new && !setup_.shape.delta_net && !setup_.shape.mamba) return sum;
    sum = {};
    for (int index = 0; index < tree_.first_vision_block; ++index) {
      if (index != kHeadBlock) sum.add(time_of(index, tokens, sequences, parts), tree_.repeats(index));
    }
    if (drafts_ > 0) sum.add(time_of(tree_.first_mtp_block, tokens, sequences, parts));
    return sum;
  }

  /// The head samples for each draft too. The drafter runs its head for each draft, and its layer for each
  /// but the first.
  const BlockTime& time_of_heads(int sequences, int parts) {
    const auto [known, is_new] = heads_.try_emplace(std::int64_t{parts} << 32 | sequences);
    BlockTime& sum = known->second;
    if (!is_new) return sum;
    sum = time_of(kHeadBlock, sequences * (1 + drafts_), sequences, parts);
    if (drafts_ == 0) return sum;
    sum.add(time_of(tree_.first_mtp_block, sequences, sequences, parts), drafts_ - 1);
    sum.add(time_of(tree_.first_mtp_block + 1, sequences, sequences, parts), drafts_);
    return sum;
  }

  /// A pipeline splits the batch into a part for each stage. Every part passes through all of them.
  EngineStepCost cost_of(int scheduled, int sequences) {
    const Execution& execution = setup_.execution;
    const Constants& constants = setup_.constants;
    const int parts = std::min(execution.pp, scheduled);
    const double share = 1.0 / parts;
    const int tokens = scheduled + drafts_ * sequences;
    BlockTime sum = time_of_body(tokens, sequences, parts);
    sum.add(time_of_heads(sequences, parts));
    const Seconds sends =
        execution.pp * send_time(tokens * share * setup_.shape.residual_width() * kHalfBytes, pipeline_,
                                 operators_.fabric());
    const double each_sequence =
        constants.sequence_overhead + yield_ * constants.sampling_overhead +
        (setup_.behaviour.engine.steps.streams_tokens ? yield_ * constants.streaming_overhead : 0);
    // Scheduling ahead moves part of the host's work from between the steps to beside them.
    const Seconds host =
        constants.host_slowdown * Seconds(constants.step_overhead + sequences * each_sequence);
    const bool has_adapters = setup_.shape.lora_rank > 0 && !setup_.merges_adapters();
    const Seconds adapters(has_adapters ? setup_.shape.layers * constants.adapter_overhead : 0);
    return {.compute = sum.compute + sequences * share * per_sequence_,
            .tensor_communication = sum.tp + sum.cp + sends,
            .expert_communication = sum.ep,
            .launching = launching(graph_for(tokens, scheduled == sequences), sum) +
                         (1 - exposed_host_share(setup_)) * host,
            .overhead = exposed_host_share(setup_) * host + adapters,
            .attention_share = share};
  }

  Graph graph_for(int tokens, bool only_decodes) const {
    const Execution& execution = setup_.execution;
    const StepBehaviour& steps = setup_.behaviour.engine.steps;
    const bool is_captured = execution.largest_graph > 0
                                 ? tokens <= execution.largest_graph
                                 : divide_rounding_up(tokens, execution.schedulers()) <= steps.largest_graph;
    if (!execution.cuda_graph || !is_captured) return Graph::none;
    return only_decodes ? steps.decoding : steps.prefill;
  }

  Seconds launching(Graph graph, const BlockTime& step) const {
    // A piece is replayed, and then the cache is written and attention runs outside the graph.
    constexpr double kLaunchesOfAPiece = 3;
    if (graph == Graph::piecewise) return setup_.constants.launching(kLaunchesOfAPiece * setup_.shape.layers);
    return graph == Graph::whole ? Seconds() : step.launching;
  }

  const RpcSetup& setup_;
  const ModuleTree& tree_;
  OperatorTimer operators_;
  GroupSpan pipeline_;
  int drafts_;
  double yield_;            ///< A step gives each sequence so many tokens.
  Seconds per_sequence_{};  ///< Attention takes this long for a sequence, however short.
  std::vector<EngineStepCost> decoding_;
  // Steps with a prefill pair many counts of tokens with many of sequences, so their parts are kept apart.
  std::unordered_map<std::int64_t, BlockTime> bodies_;
  std::unordered_map<std::int64_t, BlockTime> heads_;
};

}  // namespace

EngineModel engine_model(const RpcSetup& setup, const ModuleTree& tree, const Workload& workload,
                         const KvCache& cache) {
  const Execution& execution = setup.execution;
  const std::optional<Lengths>& responses = workload.response_length;
  const EngineStepTimer timer(setup, tree);
  return {.step_cost = timer,
          .attention = timer.attention(workload.longest_sequence()),
          .per_context_token = exposed_host_share(setup) * setup.constants.host_slowdown *
                               Seconds(setup.constants.context_overhead / 1000) / timer.yield(),
          .per_prompt = timer.seeing(workload.images_of_a_prompt()),
          .cache = cache,
          .max_sequences = execution.max_sequences,
          .max_batched_tokens = execution.max_batched_tokens,
          .shares_prefixes = execution.prefix_cache,
          .reserved_response = setup.constants.reserves_whole_response && responses ? responses->max : 0};
}

GenerationTime generation_time(const RpcSetup& setup, const ModuleTree& tree, const Sequences& sequences,
                               const KvCache& cache, const PickedDraws& picked, Replicas which) {
  return slowest_replica(engine_model(setup, tree, sequences.workload(), cache), sequences, picked,
                         setup.execution.dp, which);
}

}  // namespace sim
