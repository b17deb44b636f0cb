#include "models/memory/pass_memory.h"

#include <utility>

#include "models/architecture/modules/builder.h"
#include "models/pipeline.h"

namespace sim {
namespace {

constexpr double kAdamMomentBytes = 8;

bool is_fsdp(const Execution& execution) { return execution.backend == Backend::fsdp; }

/// The largest `measure(block)` among the kinds of layer in `counts`.
template <class Measure>
double largest_layer(const BlockCounts& counts, Measure measure) {
  double largest = 0;
  for (int block = kFirstLayerBlock; block < kMostBlocks; ++block) {
    if (counts.all[block] > 0) largest = std::max(largest, measure(block));
  }
  return largest;
}

}  // namespace

double weight_bytes(const BlockParameters& parameters, const Execution& execution) {
  const bool fp8 = execution.precision == Precision::fp8;
  if (is_engine(execution.backend))
    return kHalfBytes * parameters.all.total() - (fp8 ? parameters.quantizable : 0);
  // FSDP's shards are the fp32 master weights. Megatron's fp8 weights and their transpose take two bytes too.
  const ZeroSharding zero(execution);
  return (is_fsdp(execution) ? kFloatBytes : kHalfBytes) * zero.share(parameters.all, zero.shards_weights());
}

PassMemory::PassMemory(const RpcSetup& setup, const ModuleTree& tree, const Batching& batching)
    : setup_(setup),
      tree_(tree),
      batching_(batching),
      zero_(setup.execution),
      trains_(setup.type == RpcType::train),
      typical_(batching.classes.front().load) {
  for (const MicroBatchClass& entry : batching.classes) {
    if (entry.load.tokens > typical_.tokens) typical_ = entry.load;
  }
  for (int index = 0; index < tree.block_count(); ++index) {
    const Block& block = tree.blocks[index];
    const std::optional<Dataflow> chunked = chunked_forward(block, index, setup.execution, batching.worst);
    const Dataflow& forward = chunked ? *chunked : block.forward;
    int checkpointed = 0;
    for (const BlockCounts& counts : tree.stages) checkpointed += counts.checkpointed[index];
    if (checkpointed > 0) checkpointed_[index] = block_memory(block, forward, batching.worst, trains_, true);
    if (checkpointed < tree.repeats(index))
      plain_[index] = block_memory(block, forward, batching.worst, trains_, false);
  }
}

double PassMemory::gradient_bytes(const BlockParameters& parameters) const {
  return bytes_of(setup_.execution.gradient_precision) *
         zero_.share(parameters.trainable, zero_.shards_gradients());
}

Footprint PassMemory::model_state(const BlockParameters& parameters) const {
  Footprint state;
  state.add(MemoryKind::weights, weight_bytes(parameters, setup_.execution));
  if (!trains_) return state;
  const bool fsdp = is_fsdp(setup_.execution);
  // Megatron allocates its gradient buffer once. FSDP frees its gradients after each step.
  if (!fsdp) state.add(MemoryKind::gradients, gradient_bytes(parameters));
  const double bytes_each = kAdamMomentBytes + (fsdp ? 0 : kFloatBytes);
  state.add(MemoryKind::optimizer, bytes_each * zero_.share(parameters.trainable, zero_.shards_optimizer()));
  return state;
}

double PassMemory::saved_by(const BlockCounts& counts, const Load& load) const {
  double saved = 0;
  for (int block = 0; block < tree_.block_count(); ++block) {
    // The head's backward pass follows its forward pass at once.
    if (block == kHeadBlock) continue;
    saved += (counts.all[block] - counts.checkpointed[block]) * plain_[block].saved.at(load) +
             counts.checkpointed[block] * checkpointed_[block].saved.at(load);
  }
  return saved;
}

/// One micro-batch in flight is the worst there is, and the others are ordinary large ones.
double PassMemory::saved_in_flight(int stage) const {
  const Execution& execution = setup_.execution;
  boost::container::small_vector<double, 16> saved;
  for (int round = 0; round < execution.vpp; ++round) {
    saved.push_back(saved_by(tree_.virtual_stages[round * execution.pp + stage], typical_));
  }
  return most_in_flight({saved.data(), saved.size()}, stage, execution.pp, batching_.most_micro_batches) +
         saved_by(tree_.stages[stage], batching_.worst) - saved_by(tree_.stages[stage], typical_);
}

/// 16-bit copies of weights that are stored sharded or in fp32.
double PassMemory::weight_buffers(const BlockCounts& counts, int running_block) const {
  if (!zero_.gathers_each_layer()) {
    return is_fsdp(setup_.execution) ? kHalfBytes * tree_.parameters_of(counts).all.total() : 0;
  }
  const auto gathered = [&](int block) {
    return counts.all[block] > 0 ? kHalfBytes * tree_.parameters[block].all.total() : 0;
  };
  // The embedding and the head are one unit, gathered throughout; the running head counts its own weight.
  const double outermost =
      gathered(kEmbeddingBlock) + (running_block == kHeadBlock ? 0 : gathered(kHeadBlock));
  const int layers = running_block >= kFirstLayerBlock ? 2 : 1;  // The next is prefetched.
  return outermost + layers * largest_layer(counts, gathered);
}

/// Weight gradients on their way to where they accumulate.
double PassMemory::gradient_buffers(const BlockCounts& counts, int running_block) const {
  if (!trains_) return 0;
  const Execution& execution = setup_.execution;
  const auto elements = [&](int block) {
    return counts.all[block] > 0 ? tree_.parameters[block].trainable.total() : 0;
  };
  if (!zero_.shards_gradients()) {
    if (is_fsdp(execution)) return kHalfBytes * elements(running_block);
    // Transformer Engine accumulates in place, but keeps a stand-in gradient for each shape of weight.
    const double local_experts = std::max(1, setup_.shape.experts / execution.ep);
    return kHalfBytes * largest_layer(counts, [&](int block) {
             const ParameterElements& trainable = tree_.parameters[block].trainable;
             return trainable.dense + trainable.expert / local_experts;
           });
  }
  // A unit's whole 16-bit gradient is copied into the buffer that is reduce-scattered. The head's waits for
  // the embedding's.
  const double in_transit = kHalfBytes + bytes_of(execution.gradient_precision);
  if (running_block == kHeadBlock) return 0;
  if (running_block == kEmbeddingBlock)
    return in_transit * (elements(kEmbeddingBlock) + elements(kHeadBlock));
  const bool head_is_embedding = setup_.shape.tied_embeddings && execution.pp == 1;
  return in_transit * elements(running_block) +
         kHalfBytes * elements(head_is_embedding ? kEmbeddingBlock : kHeadBlock);
}

StagePeak PassMemory::stage(int index) const {
  const BlockCounts& counts = tree_.stages[index];
  const BlockParameters parameters = tree_.parameters_of(counts);
  const double own_saved = saved_by(counts, batching_.worst);
  const double in_flight = trains_ ? saved_in_flight(index) : 0;
  const double gradients = trains_ && is_fsdp(setup_.execution) ? gradient_bytes(parameters) : 0;
  const bool accumulates = batching_.most_micro_batches > 1;

  StagePeak peak;
  double most = -1;
  const auto consider = [&](int block, const BlockMemory& running, double saved_elsewhere,
                            bool has_gradients) {
    const double buffers = weight_buffers(counts, block) + gradient_buffers(counts, block);
    const double bytes =
        running.at_peak.total().real() + saved_elsewhere + buffers + (has_gradients ? gradients : 0);
    if (bytes <= most) return;
    most = bytes;
    peak = {.memory = {.active = running.at_peak}, .block = block, .operation = running.peak_operation};
    peak.memory.active.add(MemoryKind::activations, saved_elsewhere);
    peak.memory.active.add(MemoryKind::buffers, buffers);
    if (has_gradients) peak.memory.active.add(MemoryKind::gradients, gradients);
  };
  const double other_micro_batches = std::max(0.0, in_flight - own_saved);
  if (counts.all[kHeadBlock] > 0) consider(kHeadBlock, plain_[kHeadBlock], in_flight, accumulates);
  for (int block = kFirstLayerBlock; block < tree_.block_count(); ++block) {
    for (const bool checkpointed : {false, true}) {
      if ((checkpointed ? counts.checkpointed[block] : counts.all[block] - counts.checkpointed[block]) == 0)
        continue;
      const BlockMemory& running = checkpointed ? checkpointed_[block] : plain_[block];
      // The backward pass starts with all activations, and ends with all gradients.
      consider(block, running, std::max(0.0, in_flight - running.saved.at(batching_.worst)), accumulates);
      if (!accumulates) consider(block, running, other_micro_batches, true);
    }
  }
  if (counts.all[kEmbeddingBlock] > 0)
    consider(kEmbeddingBlock, plain_[kEmbeddingBlock], other_micro_batches, true);

  const Constants& constants = setup_.constants;
  Footprint& active = peak.memory.active;
  const double churned = (active.total() - active[MemoryKind::gradients]).real();
  active.add(MemoryKind::allocator, constants.allocator_floor + constants.allocator_share * churned);
  peak.memory.held = model_state(parameters);
  if (setup_.execution.cpu_optimizer)
    peak.memory.on_host = std::exchange(peak.memory.held[MemoryKind::optimizer], Bytes());
  peak.in_flight = own_saved > 0 ? in_flight / own_saved : 0;
  return peak;
}

}  // namespace sim
