// The modules that the layers, the embedding and the head are made of. Each is one file in this folder.
#pragma once

#include <functional>

#include "models/architecture/modules/builder.h"

namespace sim::modules {

struct Projection {
  std::string_view name;
  Dimension outputs;
};

struct LinearOptions {
  bool bias = false;
  WeightPart part = WeightPart::attention;  ///< For `experts`, there is one weight for each routed expert.
};

/// One matmul for all of `projections`, with LoRA's adapters beside it if the model has them.
Activation linear(BlockBuilder& b, std::string_view name, const Activation& x, const Dimension& inputs,
                  std::initializer_list<Projection> projections, LinearOptions options = {});
/// Stores `weight` in the format that its part has, and tells the matmul that reads it.
void apply_format(const BlockBuilder& b, WeightPart part, Parameter& weight, Matmul& matmul);
/// Normalises runs of `width` elements; `scales` is how many learned vectors of that width it has.
Activation norm(BlockBuilder& b, std::string_view name, const Activation& x, int width, int scales = 1);

/// The collective that gives every tp rank all the tokens, ahead of a matmul that is split by columns.
Activation enter_tensor_parallel(BlockBuilder& b, const Activation& x);
/// The collective that sums the partial results of a matmul that is split by rows.
Activation leave_tensor_parallel(BlockBuilder& b, const Activation& x);

/// Under `attention_dp`, each `attention_tp` ranks have their own requests, and only they split a mixer.
Axis attention_axis(const BlockBuilder& b);
/// These are the two collectives above, among the ranks that split a mixer.
Activation enter_mixer(BlockBuilder& b, const Activation& x);
Activation leave_mixer(BlockBuilder& b, const Activation& x);
/// The cp ranks trade a share of the tokens for a share of the heads, or back.
Activation exchange_heads(BlockBuilder& b, const Activation& x, double width, int tensors);

struct AttentionHeads {
  Dimension queries;
  Dimension keys_and_values;  ///< Its width is that of a key and a value together.
  int value_width = 0;
  double cache_elements_per_token = 0;
  double decode_flops_per_head = 0;  ///< For one query and one cached token.
  bool has_sinks = false;
};

/// Attention proper, on queries, keys and values that lie side by side in `qkv`. A sequence keeps its last
/// `tokens_kept` in the cache.
Activation attention_core(BlockBuilder& b, const Activation& qkv, const AttentionHeads& heads, Reach reach,
                          int tokens_kept);
/// Attention to one more set of keys, of which there is one for each `ratio` tokens, and all are cached. The
/// FLOPs and the elements are those of one key.
void attend_to_entries(BlockBuilder& b, std::string_view name, const Activation& queries, double flops,
                       double elements, int ratio, int window);
Activation rotary_embedding(BlockBuilder& b, const Activation& qkv);

/// An indexer scores every key for each query, and picks the best. `make_keys` gives one for each `ratio`
/// tokens.
ValueId select_keys(BlockBuilder& b, const Activation& x, const Activation& query_latent, int ratio,
                    const std::function<Activation()>& make_keys);

/// The widths are those of one token on one device, and the bytes are for one token too.
struct RecurrentHeads {
  Recurrence::Rule rule = Recurrence::Rule::delta;
  Dimension channels_of_keys;  ///< The convolution mixes these, and the values.
  Dimension values;
  int key_dim = 0;  ///< Each element of a value has a state of so many.
  int conv_kernel = 0;
  bool conv_bias = false;
  double flops_per_token = 0;
  double scanned_width = 0;  ///< The scan reads so many elements,
  bool keeps_input = true;   ///< and keeps them, unless its backward pass runs the convolution again.
  double kept_bytes = 0;     ///< It keeps so much more for the backward pass.
  double forward_scratch_bytes = 0;
  double backward_scratch_bytes = 0;
};

/// A short convolution, a scan and a gated norm. `projected` holds the keys, the values and the gate.
Activation recurrent_core(BlockBuilder& b, const Activation& projected, const RecurrentHeads& heads);

/// Up, activation and down, with no communication.
Activation feed_forward(BlockBuilder& b, const Activation& x, const Dimension& width, WeightPart part);
Activation add(BlockBuilder& b, const Activation& x, const Activation& y);

/// Gives the weighted sum of the residual's streams that a branch or the head reads. It learns `weights`
/// numbers for each token.
Activation read_streams(BlockBuilder& b, const Activation& streams, int weights, int scales);
/// Mixes the streams with each other, and adds a share of `branch` to each.
Activation write_streams(BlockBuilder& b, const Activation& streams, const Activation& branch);

Dimension vocabulary(const BlockBuilder& b);
Activation embedding(BlockBuilder& b);
/// Gives the log-probability of one token a row, by the operations of the framework's Loss.
Activation log_probabilities(BlockBuilder& b, const Activation& logits);
Activation head(BlockBuilder& b);

}  // namespace sim::modules
