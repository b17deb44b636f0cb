#include "models/architecture/module_tree.h"

#include "models/architecture/layers/layer.h"

namespace sim {
namespace {

BlockParameters sum_parameters(const Block& block, bool holds_tied_weight) {
  BlockParameters sum;
  for (const Parameter& parameter : block.parameters) {
    if (parameter.tied && !holds_tied_weight) continue;
    const auto part = parameter.expert ? &ParameterElements::expert : &ParameterElements::dense;
    sum.all.*part += parameter.local_elements;
    if (parameter.trainable) sum.trainable.*part += parameter.local_elements;
    if (parameter.quantizable) sum.quantizable += parameter.local_elements;
  }
  return sum;
}

void add_layer_blocks(ModuleTree& tree, const BlockOptions& options) {
  boost::container::static_vector<modules::Layer, kMostBlocks - kFirstLayerBlock> distinct;
  tree.block_of_layer.resize(options.shape.layers);
  for (int index = 0; index < options.shape.layers; ++index) {
    const modules::Layer layer = modules::Layer::in(options.shape, index);
    const auto kind = std::find(distinct.begin(), distinct.end(), layer) - distinct.begin();
    if (kind == std::ssize(distinct)) {
      if (tree.block_count() == kMostBlocks)
        throw std::logic_error("a model has more than kMostBlocks blocks");
      distinct.push_back(layer);
      tree.blocks.push_back(layer.build(options, tree.misfits));
    }
    tree.block_of_layer[index] = static_cast<std::uint8_t>(kFirstLayerBlock + kind);
  }
}

void deal_blocks_to_stages(ModuleTree& tree, const Execution& execution, int checkpointed_layers) {
  const int count = static_cast<int>(tree.layers_per_virtual_stage.size());
  tree.virtual_stages.resize(count);
  tree.stages.resize(execution.pp);
  const auto place = [&](int virtual_stage, int block, bool checkpointed) {
    for (BlockCounts* counts :
         {&tree.virtual_stages[virtual_stage], &tree.stages[virtual_stage % execution.pp]}) {
      ++counts->all[block];
      if (checkpointed) ++counts->checkpointed[block];
    }
  };
  place(0, kEmbeddingBlock, false);
  place(count - 1, kHeadBlock, false);
  int layer = 0;
  for (int virtual_stage = 0; virtual_stage < count; ++virtual_stage) {
    for (int i = 0; i < tree.layers_per_virtual_stage[virtual_stage]; ++i) {
      place(virtual_stage, tree.block_of_layer[layer++], i < checkpointed_layers);
    }
  }
}

}  // namespace

BlockParameters ModuleTree::parameters_of(const BlockCounts& counts) const {
  BlockParameters sum;
  for (int block = 0; block < block_count(); ++block) {
    const BlockParameters& one = parameters[block];
    const double times = counts.all[block];
    sum.all.dense += times * one.all.dense;
    sum.all.expert += times * one.all.expert;
    sum.trainable.dense += times * one.trainable.dense;
    sum.trainable.expert += times * one.trainable.expert;
    sum.quantizable += times * one.quantizable;
  }
  return sum;
}

int ModuleTree::repeats(int block) const {
  if (block < kFirstLayerBlock) return 1;
  return static_cast<int>(std::count(block_of_layer.begin(), block_of_layer.end(), block));
}

double ModuleTree::whole_parameters() const {
  double count = 0;
  for (int block = 0; block < block_count(); ++block) {
    const int times = repeats(block);
    for (const Parameter& parameter : blocks[block].parameters) {
      if (!parameter.tied && !parameter.adapter) count += times * parameter.tensor.whole_elements();
    }
  }
  return count;
}

int ModuleTree::window() const {
  int window = kEveryToken;
  for (const Block& block : blocks) {
    for (const Operation& operation : block.operations) {
      const auto* attention = std::get_if<Attention>(&operation.work);
      if (attention == nullptr || attention->window == kEveryToken || attention->window == window) continue;
      if (window != kEveryToken) throw std::logic_error("a Load counts the pairs of only one window");
      window = attention->window;
    }
  }
  return window;
}

ModuleTree build_tree(const ModelShape& shape, const Execution& execution, RpcType type,
                      const Constants& constants, const PassBehaviour& behaviour) {
  const BlockOptions options(shape, execution, type, constants, behaviour);
  ModuleTree tree;
  tree.grid = options.grid;
  BlockBuilder embedding("embedding", options, tree.misfits);
  tree.blocks.push_back(embedding.finish(modules::embedding(embedding)));
  BlockBuilder head("head", options, tree.misfits);
  tree.blocks.push_back(head.finish(modules::head(head)));
  add_layer_blocks(tree, options);
  for (int block = 0; block < tree.block_count(); ++block) {
    tree.parameters[block] = sum_parameters(tree.blocks[block], execution.pp > 1);
  }
  tree.layers_per_virtual_stage = layers_per_virtual_stage(execution, shape.layers);
  if (!tree.layers_per_virtual_stage.empty()) {
    deal_blocks_to_stages(tree, execution, options.trains() ? execution.recompute.whole_layers : 0);
  }
  return tree;
}

std::int64_t count_parameters(const ModelShape& shape) {
  if (!shape.known()) return 0;
  return std::llround(std::min(build_tree(shape, {}, RpcType::infer).whole_parameters(), 9e18));
}

}  // namespace sim
