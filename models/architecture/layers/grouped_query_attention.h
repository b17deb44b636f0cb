#pragma once

#include "models/architecture/modules/modules.h"

namespace sim::modules {

/// Softmax attention in which several query heads share a key head and a value head. A sequence keeps
///   2 x head_dim x max(1, kv_heads / tp)
/// elements for each token of its window.
struct GroupedQueryAttention {
  int window = kEveryToken;

  static std::optional<GroupedQueryAttention> in(const ModelShape& shape, int layer) {
    return GroupedQueryAttention{shape.window_in(layer)};
  }
  std::string_view qualifier() const { return window == kEveryToken ? "" : "windowed_"; }
  bool operator==(const GroupedQueryAttention&) const = default;

  Activation build(BlockBuilder& b, const Activation& x) const {
    const auto scope = b.module("attention");
    const ModelShape& shape = b.shape();
    const Axis axis = attention_axis(b);
    const Dimension hidden = b.options().hidden();
    const Dimension queries{"attention heads", shape.heads, shape.head_dim, axis};
    const Dimension keys{"KV heads", shape.kv_heads, shape.head_dim, axis, Uneven::duplicate};
    Dimension keys_and_values = keys;
    keys_and_values.width *= 2;

    Activation qkv = linear(b, "qkv", axis == Axis::tp ? enter_tensor_parallel(b, x) : x, hidden,
                            {{"query", queries}, {"key", keys}, {"value", keys}}, {.bias = shape.qkv_bias});
    if (shape.qk_norm) qkv = norm(b, "qk_norm", qkv, shape.head_dim, 2);
    const AttentionHeads heads{queries, keys_and_values, shape.head_dim, b.local(keys_and_values),
                               4.0 * shape.head_dim};
    const Activation context = attention_core(b, rotary_embedding(b, qkv), heads, window);
    const Activation out =
        linear(b, "output", context, queries, {{"output", hidden}}, {.bias = shape.out_bias});
    return axis == Axis::tp ? leave_tensor_parallel(b, out) : out;
  }
};

}  // namespace sim::modules
