// The modules that the layers, the embedding and the head are made of. Each is one file in this folder.
#pragma once

#include "models/architecture/modules/builder.h"

namespace sim::modules {

struct Projection {
  std::string_view name;
  Dimension outputs;
};

struct LinearOptions {
  bool bias = false;
  bool routed = false;  ///< One weight for each routed expert.
};

/// One matmul for all of `projections`, with LoRA's adapters beside it if the model has them.
Activation linear(BlockBuilder& b, std::string_view name, const Activation& x, const Dimension& inputs,
                  std::initializer_list<Projection> projections, LinearOptions options = {});
/// Normalises runs of `width` elements; `scales` is how many learned vectors of that width it has.
Activation norm(BlockBuilder& b, std::string_view name, const Activation& x, int width, int scales = 1);

/// The collective that gives every tp rank all the tokens, ahead of a matmul that is split by columns.
Activation enter_tensor_parallel(BlockBuilder& b, const Activation& x);
/// The collective that sums the partial results of a matmul that is split by rows.
Activation leave_tensor_parallel(BlockBuilder& b, const Activation& x);

struct AttentionHeads {
  Dimension queries;
  Dimension keys_and_values;  ///< Its width is that of a key and a value together.
  int value_width = 0;
  double cache_elements_per_token = 0;
  double decode_flops_per_head = 0;  ///< For one query and one cached token.
};

/// Attention proper, on queries, keys and values that lie side by side in `qkv`. A query sees the last
/// `window` tokens, so a sequence keeps no more than those in the cache.
Activation attention_core(BlockBuilder& b, const Activation& qkv, const AttentionHeads& heads, int window);
Activation rotary_embedding(BlockBuilder& b, const Activation& qkv);
/// `attention_dp` leaves attention whole on every tp rank, each with its own requests.
Axis attention_axis(const BlockBuilder& b);

/// Up, activation and down, with no communication.
Activation feed_forward(BlockBuilder& b, const Activation& x, const Dimension& width, bool routed);

Dimension vocabulary(const BlockBuilder& b);
Activation embedding(BlockBuilder& b);
/// Gives the log-probability of one token a row, by the operations of the framework's Loss.
Activation log_probabilities(BlockBuilder& b, const Activation& logits);
Activation head(BlockBuilder& b);

}  // namespace sim::modules
