#include "models/memory/pass_memory.h"

#include "models/memory/host_memory.h"
#include "models/memory/model_state.h"
#include "models/pipeline.h"

namespace sim {
namespace {

// These are the defaults of reduce_bucket_size and sub_group_size in DeepSpeed's zero/config.py, in elements.
constexpr double kReduceBucket = 5e8;
constexpr double kSubGroup = 1e9;

/// The largest `measure(block)` among the kinds of layer in `counts`.
template <class Measure>
double largest_layer(const ModuleTree& tree, const BlockCounts& counts, Measure measure) {
  double largest = 0;
  for (int block = kFirstLayerBlock; block < tree.block_count(); ++block) {
    if (counts.all[block] > 0) largest = std::max(largest, measure(block));
  }
  return largest;
}

}  // namespace

PassMemory::PassMemory(const RpcSetup& setup, const ModuleTree& tree, const Batching& batching)
    : setup_(setup),
      behaviour_(setup.behaviour.pass),
      tree_(tree),
      loads_(batching.fullest),
      images_(batching.images),
      micro_batches_(batching.most_micro_batches),
      zero_(setup),
      trains_(setup.type == RpcType::train),
      is_fsdp_(updates_its_shards(setup)),
      accumulates_(micro_batches_ > 1 || loads_.share.tokens > loads_.worst.tokens),
      gathers_ends_apart_(behaviour_.wraps_embedding_and_head && !setup.shape.tied_embeddings),
      plain_(tree.blocks.size()),
      checkpointed_(tree.blocks.size()) {
  for (int index = 0; index < tree.block_count(); ++index) {
    const Block& block = tree.blocks[index];
    const Load worst = worst_on(index);
    const std::optional<Dataflow> chunked = chunked_forward(block, setup.execution, worst);
    const Dataflow& forward = chunked ? *chunked : block.forward;
    int checkpointed = 0;
    for (const BlockCounts& counts : tree.stages) checkpointed += counts.checkpointed[index];
    if (checkpointed > 0) checkpointed_[index] = block_memory(block, forward, worst, trains_, true);
    if (checkpointed < tree.repeats(index))
      plain_[index] = block_memory(block, forward, worst, trains_, false);
    if (chunked && block.makes_logits && behaviour_.keeps_whole_logits) {
      // The slice has been counted already.
      const double logits =
          (worst.tokens - setup.execution.logits_chunk) * setup.shape.vocab / setup.execution.tp;
      plain_[index].at_peak.add(MemoryKind::logits, (trains_ ? 2 : 1) * kHalfBytes * logits);
    }
  }
}

/// These are the gradients that are not static. FSDP's are its shards, unless it puts off their reduction.
/// Then FSDP1 adds them up unsharded in 16 bits, and FSDP2 in the precision that it reduces in.
double PassMemory::gradients_between_micro_batches(const BlockParameters& parameters) const {
  if (!trains_ || keeps_gradients(setup_) || accumulates_on_the_host(setup_)) return 0;
  const double shards = behaviour_.streams_weights ? 0 : gradient_bytes(parameters, setup_);
  if (!behaviour_.reduces_once_a_step || !accumulates_) return shards;
  const double element =
      behaviour_.fsdp_version == 1 ? kHalfBytes : bytes_of(setup_.execution.gradient_precision);
  return std::max(shards, element * parameters.trainable.total());
}

double PassMemory::saved_by(const BlockCounts& counts, const Load& load) const {
  double saved = 0;
  for (int block = 0; block < tree_.block_count(); ++block) {
    // The head's backward pass follows its forward pass at once.
    if (block == kHeadBlock) continue;
    const Load own = tree_.load_on(block, load, images_);
    saved += (counts.all[block] - counts.checkpointed[block]) * plain_[block].saved.at(own) +
             counts.checkpointed[block] * checkpointed_[block].saved.at(own);
  }
  return saved;
}

/// One micro-batch in flight is the worst there is, and the others are usual ones. Together they are no more
/// than the replica has.
double PassMemory::saved_in_flight(int stage) const {
  const Execution& execution = setup_.execution;
  const BlockCounts& counts = tree_.stages[stage];
  boost::container::small_vector<double, 16> saved;
  for (int round = 0; round < execution.vpp; ++round)
    saved.push_back(saved_by(tree_.virtual_stages[round * execution.pp + stage], loads_.usual));
  const double usual_ones = most_in_flight({saved.data(), saved.size()}, stage, execution.pp, micro_batches_);
  return std::min(saved_by(counts, loads_.share),
                  usual_ones + saved_by(counts, loads_.worst) - saved_by(counts, loads_.usual));
}

/// Activation offload is double-buffered, so it leaves this much on the device.
double PassMemory::saved_by_two_layers(const BlockCounts& counts) const {
  return 2 * largest_layer(tree_, counts, [&](int block) {
           return (counts.checkpointed[block] < counts.all[block] ? plain_ : checkpointed_)[block].saved.at(
               worst_on(block));
         });
}

/// These are 16-bit copies of weights that are stored sharded or in fp32.
double PassMemory::weight_buffers(const BlockCounts& counts, int running_block) const {
  if (!zero_.gathers_each_layer()) return is_fsdp_ ? kHalfBytes * tree_.parameters_of(counts).all.total() : 0;
  const auto gathered = [&](int block) {
    return counts.all[block] > 0 ? kHalfBytes * tree_.parameters[block].all.total() : 0;
  };
  // The embedding and the head are usually one unit, gathered throughout. A running head counts its own
  // weight.
  const auto end = [&](int block) {
    return gathers_ends_apart_ && block != running_block ? 0 : gathered(block);
  };
  const double ends = end(kEmbeddingBlock) + (running_block == kHeadBlock ? 0 : end(kHeadBlock));
  const int layers = running_block >= kFirstLayerBlock ? 2 : 1;  // The next is prefetched.
  return ends + layers * largest_layer(tree_, counts, gathered);
}

/// These are weight gradients on their way to where they accumulate.
double PassMemory::gradient_buffers(const BlockCounts& counts, int running_block) const {
  if (!trains_) return 0;
  const Execution& execution = setup_.execution;
  const auto elements = [&](int block) {
    return counts.all[block] > 0 ? tree_.parameters[block].trainable.total() : 0;
  };
  // DeepSpeed copies each gradient into a bucket. Below stage 3 it has a second if the reduction overlaps.
  if (behaviour_.has_deepspeeds_state) {
    const int buckets = execution.zero < 3 && execution.overlap ? 2 : 1;
    const bool has_begun = running_block != kHeadBlock;
    return kHalfBytes * ((has_begun ? elements(running_block) : 0) +
                         (has_begun || execution.zero == 3 ? buckets * kReduceBucket : 0));
  }
  if (!zero_.shards_gradients()) {
    if (is_fsdp_) return kHalfBytes * elements(running_block);
    // Transformer Engine accumulates in place, but keeps a stand-in gradient for each shape of weight.
    const double local_experts = std::max(1, setup_.shape.experts / execution.ep);
    return kHalfBytes * largest_layer(tree_, counts, [&](int block) {
             const ParameterElements& trainable = tree_.parameters[block].trainable;
             return trainable.dense + trainable.expert / local_experts;
           });
  }
  // A unit's whole 16-bit gradient is copied into the buffer that is reduce-scattered. If the head is in the
  // embedding's unit, its gradient waits for that.
  if (running_block == kHeadBlock) return 0;
  const double in_transit = kHalfBytes + bytes_of(execution.gradient_precision);
  const double waiting = gathers_ends_apart_ ? 0 : elements(kHeadBlock);
  if (running_block == kEmbeddingBlock) return in_transit * (elements(kEmbeddingBlock) + waiting);
  const bool head_is_embedding = setup_.shape.tied_embeddings && execution.pp == 1;
  return in_transit * elements(running_block) +
         kHalfBytes * (head_is_embedding ? elements(kEmbeddingBlock) : waiting);
}

double PassMemory::largest_tensor(const BlockCounts& counts) const {
  double largest = 0;
  for (int block = 0; block < tree_.block_count(); ++block) {
    if (counts.all[block] > 0)
      largest = std::max({largest, plain_[block].largest_tensor, checkpointed_[block].largest_tensor});
  }
  return largest;
}

///   peak = the most, over blocks, of the block's own peak + what the others saved + buffers + gradients
StagePeak PassMemory::peak_of_passes(int index, const BlockParameters& parameters) const {
  const BlockCounts& counts = tree_.stages[index];
  const double own_saved = saved_by(counts, loads_.worst);
  const double all_saved = trains_ ? saved_in_flight(index) : 0;
  const double in_flight =
      setup_.execution.activation_offload ? std::min(all_saved, saved_by_two_layers(counts)) : all_saved;
  const double gradients = gradients_between_micro_batches(parameters);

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
  if (counts.all[kHeadBlock] > 0) consider(kHeadBlock, plain_[kHeadBlock], in_flight, accumulates_);
  for (int block = kFirstLayerBlock; block < tree_.block_count(); ++block) {
    for (const bool checkpointed : {false, true}) {
      if ((checkpointed ? counts.checkpointed[block] : counts.all[block] - counts.checkpointed[block]) == 0)
        continue;
      const BlockMemory& running = checkpointed ? checkpointed_[block] : plain_[block];
      // The backward pass starts with all activations, and ends with all gradients.
      consider(block, running, std::max(0.0, in_flight - running.saved.at(worst_on(block))), accumulates_);
      if (!accumulates_) consider(block, running, other_micro_batches, true);
    }
  }
  if (counts.all[kEmbeddingBlock] > 0)
    consider(kEmbeddingBlock, plain_[kEmbeddingBlock], other_micro_batches, true);
  peak.in_flight = own_saved > 0 ? in_flight / own_saved : 0;
  peak.memory.host.always = Bytes::nearest(all_saved - in_flight);
  return peak;
}

/// Megatron's step works in place on its static state. DeepSpeed's flattens its shard of the gradients and
/// casts it to fp32, at stage 3 one sub-group at a time.
Footprint PassMemory::during_optimizer_step(const BlockParameters& parameters) const {
  Footprint added;
  if (!trains_ || setup_.execution.cpu_optimizer) return added;
  if (!keeps_gradients(setup_)) added.add(MemoryKind::gradients, gradient_bytes(parameters, setup_));
  const double updated = zero_.share(parameters.trainable, zero_.shards_optimizer());
  if (behaviour_.has_deepspeeds_state) {
    const double cast = zero_.gathers_each_layer() ? std::min(updated, kSubGroup) : updated;
    const double flattened = zero_.gathers_each_layer() ? kHalfBytes * (cast + kReduceBucket) : 0;
    added.add(MemoryKind::buffers, kFloatBytes * cast + flattened);
  }
  if (is_fsdp_ && behaviour_.optimizer_copies_shards)
    added.add(MemoryKind::buffers, ElementBytes(setup_).moment * updated);
  return added;
}

/// FSDP brings each unit to the device whole, in its stored precision, and copies it to cut out the shard. A
/// trained model's shards all come there once, even if they are streamed later. This gives the excess over
/// `held`.
Footprint PassMemory::during_loading(const BlockCounts& counts, const BlockParameters& parameters,
                                     Bytes held) const {
  Footprint added;
  if (!trains_ || !is_fsdp_) return added;
  const auto elements = [&](int block) {
    return counts.all[block] > 0 ? tree_.parameters[block].all.total() : 0;
  };
  const double unit =
      std::max({largest_layer(tree_, counts, elements), elements(kEmbeddingBlock), elements(kHeadBlock)});
  const double loading = weight_bytes(parameters, setup_) + 2 * ElementBytes(setup_).weight * unit;
  added.add(MemoryKind::buffers, std::max(0.0, loading - held.real()));
  return added;
}

/// Before it fails, the allocator gives back every segment that is wholly free, or with expandable segments
/// every free page. So a job needs what is live, and the free parts of segments that something small still
/// pins:
///   needed   = live + allocator_floor + fragmentation_share x the largest tensor (0 with expandable
///   segments) reserved = live + allocator_floor + allocator_share x what a pass allocates and frees
StagePeak PassMemory::stage(int index) const {
  const Constants& constants = setup_.constants;
  const BlockCounts& counts = tree_.stages[index];
  const BlockParameters parameters = tree_.parameters_of(counts);
  const Footprint held = static_state(parameters, setup_);

  StagePeak peak = peak_of_passes(index, parameters);
  Footprint& active = peak.memory.active;
  const double churned = (active.total() - active[MemoryKind::gradients]).real();
  double most_live = active.total().real();
  if (!behaviour_.expandable_segments)
    active.add(MemoryKind::allocator, constants.fragmentation_share * largest_tensor(counts));
  for (const auto& [moment, added] :
       {std::pair("optimizer step", during_optimizer_step(parameters)),
        {"loading the model", during_loading(counts, parameters, held.total())}}) {
    most_live = std::max(most_live, added.total().real());
    if (added.total() <= active.total()) continue;
    active = added;
    peak.block = StagePeak::kNoBlock;
    peak.operation = moment;
  }
  const double reserved = most_live + constants.allocator_share * churned;
  peak.memory.cached = Bytes::nearest(std::max(0.0, reserved - active.total().real()));
  active.add(MemoryKind::allocator, constants.allocator_floor);

  peak.memory.held = held;
  const Bytes offloaded_activations = peak.memory.host.always;
  peak.memory.host = host_memory(setup_, tree_, counts);
  peak.memory.host.always += offloaded_activations;
  return peak;
}

}  // namespace sim
