#pragma once

#include <boost/container/small_vector.hpp>

#include "models/architecture/block.h"
#include "models/setup.h"

namespace sim {

/// A tree has room for the embedding, the head, and four distinct layers.
inline constexpr int kMostBlocks = 6;
inline constexpr int kEmbeddingBlock = 0;
inline constexpr int kHeadBlock = 1;
inline constexpr int kFirstLayerBlock = 2;

/// How often each block runs in some part of the model.
struct BlockCounts {
  std::array<int, kMostBlocks> all{};
  std::array<int, kMostBlocks> checkpointed{};  ///< Those among them that keep only their input.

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
  double quantizable = 0;
};

/// A model under one layout, with each distinct block built once.
struct ModuleTree {
  boost::container::static_vector<Block, kMostBlocks> blocks;
  std::array<BlockParameters, kMostBlocks> parameters{};  ///< A tied head has its own only on another stage.
  std::vector<std::uint8_t> block_of_layer;
  std::vector<int> layers_per_virtual_stage;  ///< Empty if the layers do not split.
  std::vector<BlockCounts> virtual_stages;
  std::vector<BlockCounts> stages;
  std::vector<Dimension> misfits;  ///< Dimensions that the layout cannot split.
  Grid grid;

  int block_count() const { return static_cast<int>(blocks.size()); }
  BlockParameters parameters_of(const BlockCounts& counts) const;
  /// How often `block` runs in the whole model.
  int repeats(int block) const;
  /// Counts the whole model: a tied matrix once, and no adapters.
  double whole_parameters() const;
  /// Gives the window that loads must be summed with: that of the layers which have one.
  int window() const;
};

/// `shape` must be known. An illegal layout still gives a tree, with `misfits` or without stages.
ModuleTree build_tree(const ModelShape& shape, const Execution& execution, RpcType type,
                      const Constants& constants = {}, const PassBehaviour& behaviour = {});
inline ModuleTree build_tree(const RpcSetup& setup) {
  return build_tree(setup.shape, setup.execution, setup.type, setup.constants, setup.behaviour.pass);
}

/// The whole text model, a tied matrix counted once and adapters left out; 0 if it has no shape.
std::int64_t count_parameters(const ModelShape& shape);

}  // namespace sim
