#pragma once

#include <boost/container/small_vector.hpp>

#include "models/architecture/block.h"
#include "models/setup.h"

namespace sim {

/// A tree has the embedding, the head and the kinds of layer, then up to four blocks of a vision tower, and
/// then the layer and the head of multi-token prediction.
inline constexpr int kMostBlocks = 2 + kMostLayerKinds + 4 + 2;
template <class T>
using ByBlock = boost::container::static_vector<T, kMostBlocks>;

inline constexpr int kEmbeddingBlock = 0;
inline constexpr int kHeadBlock = 1;
inline constexpr int kFirstLayerBlock = 2;

/// How often each block runs in some part of the model.
struct BlockCounts {
  std::array<std::int16_t, kMostBlocks> all{};
  std::array<std::int16_t, kMostBlocks> checkpointed{};  ///< Those among them that keep only their input.

  bool operator==(const BlockCounts&) const = default;
};

/// Elements on one device, before ZeRO shards them.
struct ParameterElements {
  double dense = 0;
  double expert = 0;

  double total() const { return dense + expert; }
};

struct BlockParameters {
  ParameterElements all;
  ParameterElements trainable;
  double bytes_saved = 0;  ///< An engine stores them in so much less than 16 bits each.
};

/// A model under one layout, with each distinct block built once.
struct ModuleTree {
  ByBlock<Block> blocks;
  ByBlock<BlockParameters> parameters;  ///< A tied head has its own only on another stage.
  ByBlock<int> times_run;
  int first_vision_block = 0;
  int first_mtp_block = 0;
  int patches_per_token = 0;
  int summed_window = kEveryToken;
  std::vector<std::uint8_t> block_of_layer;
  std::vector<int> layers_per_virtual_stage;  ///< Empty if the layers do not split.
  std::vector<BlockCounts> virtual_stages;
  std::vector<BlockCounts> stages;
  std::vector<Dimension> misfits;  ///< Dimensions that the layout cannot split.
  Grid grid;

  int block_count() const { return static_cast<int>(blocks.size()); }
  BlockParameters parameters_of(const BlockCounts& counts) const;
  /// How often `block` runs in the whole model.
  int repeats(int block) const { return times_run[block]; }
  /// Gives the window that loads must be summed with.
  int window() const { return summed_window; }
  bool is_vision(int block) const { return first_vision_block <= block && block < first_mtp_block; }
  bool is_mtp(int block) const { return block >= first_mtp_block; }
  /// Gives what `block` works on while the model works on `load`. The tower's sequences are the images.
  Load load_on(int block, const Load& load, const Images& images) const {
    if (!is_vision(block)) return load;
    return Load::of_sequence(1.0 * images.tokens * patches_per_token, kEveryToken) *
           (load.sequences * images.count);
  }
  /// Counts the blocks from `first` up to `end`: a tied matrix once, and no adapters.
  double whole_parameters(int first = 0, int end = kMostBlocks) const;
};

/// `shape` must be known. An illegal layout still gives a tree, with `misfits` or without stages.
ModuleTree build_tree(const ModelShape& shape, const Execution& execution, RpcType type,
                      const Constants& constants = {}, const PassBehaviour& behaviour = {},
                      bool is_trained = true);
ModuleTree build_tree(const RpcSetup& setup);

/// These are of the whole model at tp 1, and are 0 if it has no shape.
struct ModelSizes {
  /// It has a tied matrix once, and neither adapters nor multi-token prediction.
  std::int64_t text_parameters = 0;
  std::int64_t vision_parameters = 0;
  double cache_bytes_per_token = 0;  ///< One more token of a long sequence adds so many, in 16 bits.
  double state_bytes_per_sequence = 0;
};

ModelSizes sizes_of(const ModelShape& shape);
inline std::int64_t count_parameters(const ModelShape& shape) { return sizes_of(shape).text_parameters; }

}  // namespace sim
