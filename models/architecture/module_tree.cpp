#include "models/architecture/module_tree.h"

#include "models/architecture/layers/multi_token_prediction.h"
#include "models/architecture/layers/vision_tower.h"

namespace sim {
namespace {

BlockParameters sum_parameters(const Block& block, bool holds_tied_weight) {
  BlockParameters sum;
  for (const Parameter& parameter : block.parameters) {
    if (parameter.tied && !holds_tied_weight) continue;
    const auto part = parameter.expert ? &ParameterElements::expert : &ParameterElements::dense;
    sum.all.*part += parameter.local_elements;
    if (parameter.trainable) sum.trainable.*part += parameter.local_elements;
    sum.bytes_saved += parameter.local_elements * (kHalfBytes - parameter.engine_bytes);
  }
  return sum;
}

void add_block(ModuleTree& tree, Block&& block, int repeats, bool holds_tied_weight = false) {
  tree.parameters.push_back(sum_parameters(block, holds_tied_weight));
  tree.blocks.push_back(std::move(block));
  tree.times_run.push_back(repeats);
}

void add_layer_blocks(ModuleTree& tree, const BlockOptions& options) {
  boost::container::static_vector<LayerKind, kMostLayerKinds> distinct;
  tree.block_of_layer.resize(options.shape.layers);
  for (int layer = 0; layer < options.shape.layers; ++layer) {
    const LayerKind kind = options.shape.kind_of(layer);
    const auto place = std::find(distinct.begin(), distinct.end(), kind) - distinct.begin();
    if (place == std::ssize(distinct)) {
      distinct.push_back(kind);
      add_block(tree, modules::layer_block("layer", kind, options, tree.misfits), 0);
    }
    tree.block_of_layer[layer] = static_cast<std::uint8_t>(kFirstLayerBlock + place);
    ++tree.times_run[kFirstLayerBlock + place];
  }
}

void place_block(ModuleTree& tree, int virtual_stage, int block, int times, bool checkpointed) {
  for (BlockCounts* counts :
       {&tree.virtual_stages[virtual_stage], &tree.stages[virtual_stage % tree.stages.size()]}) {
    counts->all[block] += times;
    if (checkpointed) counts->checkpointed[block] += times;
  }
}

void deal_layers_to_stages(ModuleTree& tree, int pp, int checkpointed_layers) {
  const int count = static_cast<int>(tree.layers_per_virtual_stage.size());
  tree.virtual_stages.resize(count);
  tree.stages.resize(pp);
  place_block(tree, 0, kEmbeddingBlock, 1, false);
  place_block(tree, count - 1, kHeadBlock, 1, false);
  int layer = 0;
  for (int virtual_stage = 0; virtual_stage < count; ++virtual_stage) {
    BlockCounts& counts = tree.virtual_stages[virtual_stage];
    BlockCounts& of_stage = tree.stages[virtual_stage % pp];
    for (int i = 0; i < tree.layers_per_virtual_stage[virtual_stage]; ++i) {
      const int block = tree.block_of_layer[layer++];
      ++counts.all[block];
      ++of_stage.all[block];
      if (i >= checkpointed_layers) continue;
      ++counts.checkpointed[block];
      ++of_stage.checkpointed[block];
    }
  }
}

/// A train RPC has the modules if it trains them. An engine has them, or one like them, if it drafts.
int mtp_modules(const BlockOptions& options) {
  const ModelShape& shape = options.shape;
  if (options.type == RpcType::generate && options.execution.draft_tokens > 0)
    return std::max(1, shape.mtp_layers);
  return options.trains() && shape.train_mtp && shape.head == Head::lm ? shape.mtp_layers : 0;
}

/// The tower is on the first stage, and multi-token prediction on the last.
void add_other_blocks(ModuleTree& tree, const BlockOptions& options) {
  const bool recomputes =
      options.trains() && options.execution.recompute.whole_layers == Recompute::kEveryLayer;
  const auto add = [&](Block&& block, int repeats, int virtual_stage, bool can_recompute) {
    add_block(tree, std::move(block), repeats, options.execution.pp > 1);
    if (!tree.stages.empty())
      place_block(tree, virtual_stage, tree.block_count() - 1, repeats, recomputes && can_recompute);
  };
  tree.first_vision_block = tree.block_count();
  if (options.shape.vision) {
    tree.patches_per_token = options.shape.vision->patches_per_token;
    for (auto& [block, repeats, can_recompute] : modules::vision_tower(options))
      add(std::move(block), repeats, 0, can_recompute);
  }
  tree.first_mtp_block = tree.block_count();
  if (const int count = mtp_modules(options); count > 0) {
    const int last = static_cast<int>(tree.virtual_stages.size()) - 1;
    add(modules::mtp_layer(options, tree.misfits), count, last, true);
    Block head = modules::mtp_head(options, tree.misfits);
    // The modules share one copy of the embedding.
    if (head.parameters.back().tied) head.parameters.back().local_elements /= count;
    add(std::move(head), count, last, false);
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
    sum.bytes_saved += times * one.bytes_saved;
  }
  return sum;
}

double ModuleTree::whole_parameters(int first, int end) const {
  double count = 0;
  for (int block = first; block < std::min(end, block_count()); ++block) {
    for (const Parameter& parameter : blocks[block].parameters) {
      if (!parameter.tied && !parameter.adapter) count += repeats(block) * parameter.tensor.whole_elements();
    }
  }
  return count;
}

ModuleTree build_tree(const ModelShape& shape, const Execution& execution, RpcType type,
                      const Constants& constants, const PassBehaviour& behaviour, bool is_trained) {
  const BlockOptions options(shape, execution, type, constants, behaviour, is_trained);
  ModuleTree tree;
  tree.grid = options.grid;
  tree.summed_window = shape.summed_window();
  BlockBuilder embedding("embedding", options, tree.misfits);
  add_block(tree, embedding.finish(modules::embedding(embedding)), 1);
  BlockBuilder head("head", options, tree.misfits);
  add_block(tree, head.finish(modules::head(head)), 1, execution.pp > 1);
  tree.blocks[kHeadBlock].makes_logits = true;
  add_layer_blocks(tree, options);
  tree.layers_per_virtual_stage = layers_per_virtual_stage(execution, shape.layers);
  if (!tree.layers_per_virtual_stage.empty())
    deal_layers_to_stages(tree, execution.pp, options.trains() ? execution.recompute.whole_layers : 0);
  add_other_blocks(tree, options);
  return tree;
}

ModuleTree build_tree(const RpcSetup& setup) {
  if (setup.merges_adapters()) return build_tree(setup.on(without_adapters(setup.shape)));
  return build_tree(setup.shape, setup.execution, setup.type, setup.constants, setup.behaviour.pass,
                    setup.is_trained);
}

ModelSizes sizes_of(const ModelShape& shape) {
  if (!shape.known()) return {};
  const ModuleTree tree = build_tree(shape, {}, RpcType::infer);
  const auto count = [&](int first, int end) {
    return std::llround(std::min(tree.whole_parameters(first, end), 9e18));
  };
  ModelSizes sizes{count(0, tree.first_vision_block), count(tree.first_vision_block, tree.first_mtp_block)};
  for (int block = 0; block < tree.block_count(); ++block) {
    for (const SequenceState& state : tree.blocks[block].cache) {
      sizes.state_bytes_per_sequence += tree.repeats(block) * state.fixed_bytes;
      if (state.tokens_kept == kEveryToken)
        sizes.cache_bytes_per_token += tree.repeats(block) * state.elements_per_token * kHalfBytes;
    }
  }
  return sizes;
}

}  // namespace sim
