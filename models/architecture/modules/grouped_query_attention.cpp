#include "models/architecture/modules/modules.h"

namespace sim::modules {

Activation grouped_query_attention(BlockBuilder& b, const Activation& x, bool windowed) {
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
  const Activation context = attention_core(b, rotary_embedding(b, qkv), heads, windowed);
  const Activation out =
      linear(b, "output", context, queries, {{"output", hidden}}, {.bias = shape.out_bias});
  return axis == Axis::tp ? leave_tensor_parallel(b, out) : out;
}

}  // namespace sim::modules
