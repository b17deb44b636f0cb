#pragma once

#include "models/architecture/modules/modules.h"

namespace sim::modules {

/// DeepSeek's attention, whose keys and values are projected from one narrow latent. A sequence keeps
///   kv_rank + rope_dim
/// elements for each token, on every tp rank.
struct LatentAttention {
  int window = kEveryToken;

  static std::optional<LatentAttention> in(const ModelShape& shape, int layer) {
    return shape.mla ? std::optional(LatentAttention{shape.window_in(layer)}) : std::nullopt;
  }
  std::string_view qualifier() const { return window == kEveryToken ? "" : "windowed_"; }
  bool operator==(const LatentAttention&) const = default;

  Activation build(BlockBuilder& b, const Activation& x) const {
    const auto scope = b.module("attention");
    const LatentShape& mla = *b.shape().mla;
    const Axis axis = attention_axis(b);
    const Dimension hidden = b.options().hidden();
    const auto heads_of = [&](int width) {
      return Dimension{"attention heads", b.shape().heads, width, axis};
    };
    const auto enter = [&](const Activation& latent) {
      return axis == Axis::tp ? enter_tensor_parallel(b, latent) : latent;
    };
    const Dimension queries = heads_of(mla.nope_dim + mla.rope_dim);

    Activation query_source = x;
    Dimension query_inputs = hidden;
    if (mla.q_rank > 0) {
      query_inputs = {"query ranks", mla.q_rank};
      query_source =
          norm(b, "query_norm", linear(b, "query_down", x, hidden, {{"down", query_inputs}}), mla.q_rank);
    }
    const Activation query = linear(b, "query_up", enter(query_source), query_inputs, {{"up", queries}});

    const Dimension cached{"latent features", mla.kv_rank + mla.rope_dim};
    const Activation latent =
        norm(b, "kv_norm", linear(b, "kv_down", x, hidden, {{"down", cached}}), mla.kv_rank);
    const Activation key_value = linear(b, "kv_up", enter(latent), {"KV ranks", mla.kv_rank},
                                        {{"up", heads_of(mla.nope_dim + mla.v_dim)}});

    // Decoding folds the up-projections into the query and the output, and attends to the latent itself,
    // which every tp rank caches whole.
    const AttentionHeads heads{queries, heads_of(queries.width + mla.v_dim), mla.v_dim, cached.whole(),
                               2 * (cached.whole() + mla.kv_rank)};
    const Activation qkv = b.activation(query.rows, query.width + b.local(heads.keys_and_values));
    b.operation("rotary", Elementwise{}, {query.value, key_value.value}, {qkv.value}).kernels = 4;
    const Activation out =
        linear(b, "output", attention_core(b, qkv, heads, window), heads_of(mla.v_dim), {{"output", hidden}});
    return axis == Axis::tp ? leave_tensor_parallel(b, out) : out;
  }
};

}  // namespace sim::modules
