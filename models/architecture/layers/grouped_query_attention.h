#pragma once

#include "models/architecture/modules/modules.h"

namespace sim::modules {

/// Softmax attention in which several query heads share a key head and a value head. A sequence keeps
///   (head_dim + v_dim) x max(1, kv_heads / tp)
/// elements for each token of its window.
class GroupedQueryAttention {
 public:
  GroupedQueryAttention(const ModelShape& shape, Reach reach)
      : reach_(reach), heads_(shape.heads_in(is_windowed())) {}

  static std::optional<GroupedQueryAttention> of(const ModelShape& shape, MixerKind kind) {
    if (kind == MixerKind::attention) return GroupedQueryAttention(shape, {});
    if (kind == MixerKind::windowed) return GroupedQueryAttention(shape, {shape.sliding_window});
    return std::nullopt;
  }
  std::string_view qualifier() const { return is_windowed() ? "windowed_" : ""; }

  Activation build(BlockBuilder& b, const Activation& x) const {
    const auto scope = b.module("attention");
    return project_back(b, attend(b, enter_mixer(b, x)));
  }

  /// Gives the side by side outputs of the heads.
  Dimension context(const BlockBuilder& b) const {
    return {"attention heads", heads_.heads, heads_.v_dim, attention_axis(b)};
  }

  Activation attend(BlockBuilder& b, const Activation& x) const {
    const ModelShape& shape = b.shape();
    const Axis axis = attention_axis(b);
    const Dimension hidden = b.options().hidden();
    const Dimension queries{"attention heads", heads_.heads, heads_.head_dim, axis};
    const auto kv_heads_of = [&](int width) {
      return Dimension{"KV heads", heads_.kv_heads, width, axis, Uneven::duplicate};
    };
    const Dimension keys = kv_heads_of(heads_.head_dim);
    const Dimension keys_and_values = kv_heads_of(heads_.head_dim + heads_.v_dim);
    const LinearOptions options{.bias = shape.qkv_bias};

    // A key that also serves as the value is normalised and rotated apart from it, so both are cached.
    Activation qkv =
        shape.keys_as_values && !is_windowed()
            ? linear(b, "qkv", x, hidden, {{"query", queries}, {"key", keys}}, options)
            : linear(b, "qkv", x, hidden,
                     {{"query", queries}, {"key", keys}, {"value", kv_heads_of(heads_.v_dim)}}, options);
    if (shape.qk_norm) {
      qkv = shape.qk_norm_spans_heads ? norm_over_all_heads(b, qkv, queries, keys)
                                      : norm(b, "qk_norm", qkv, heads_.head_dim, 2);
    }
    const AttentionHeads heads{queries,
                               keys_and_values,
                               heads_.v_dim,
                               b.local(keys_and_values),
                               2.0 * keys_and_values.width,
                               heads_.attention_sinks};
    return attention_core(b, rotary_embedding(b, qkv), heads, reach_, reach_.window);
  }

  Activation project_back(BlockBuilder& b, const Activation& attended) const {
    return leave_mixer(b, linear(b, "output", attended, context(b), {{"output", b.options().hidden()}},
                                 {.bias = b.shape().out_bias, .part = WeightPart::attention_output}));
  }

 private:
  bool is_windowed() const { return reach_.window != kEveryToken && reach_.mask == Reach::Mask::latest; }

  /// The tp ranks add up two sums of squares for each token.
  static Activation norm_over_all_heads(BlockBuilder& b, const Activation& qkv, const Dimension& queries,
                                        const Dimension& keys) {
    const auto scope = b.module("qk_norm", LayerPart::norm);
    b.parameter("query_scale", {{queries}});
    b.parameter("key_scale", {{keys}});
    if (b.grid().size(queries.axis) > 1) {
      const Size sums{.per_token = 2 * kFloatBytes * qkv.rows};
      const Group group = queries.axis == Axis::tp ? Group::tp : Group::attention_tp;
      b.operation("tp sum", Communication{group, sums, Collective::all_reduce, Collective::all_reduce},
                  {qkv.value}, {});
    }
    const Activation normed = b.like(qkv);
    b.operation("norm", Elementwise{}, {qkv.value}, {normed.value}, {qkv.value}).kernels = 2;
    return normed;
  }

  Reach reach_;
  HeadShape heads_;
};

}  // namespace sim::modules
