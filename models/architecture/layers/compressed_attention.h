#pragma once

#include "models/architecture/modules/modules.h"

namespace sim::modules {

/// DeepSeek-V4's attention. One vector of `head_dim` is both key and value for all the heads. A query sees
/// those of the last `sliding_window` tokens, and entries that each sum up `ratio` earlier tokens: all of
/// them, or the `top_k` that an indexer picks. On every tp rank, a sequence keeps
///   head_dim x min(length, sliding_window) + (head_dim + the indexer's head_dim) x length / ratio
/// elements, and a pair takes 4 x heads x head_dim FLOPs.
class CompressedAttention {
 public:
  explicit CompressedAttention(MixerKind kind) : kind_(kind) {}

  static std::optional<CompressedAttention> of(const ModelShape& shape, MixerKind kind) {
    const bool claims = kind == MixerKind::compressed || kind == MixerKind::compressed_sparse ||
                        (kind == MixerKind::windowed && shape.compression);
    return claims ? std::optional(CompressedAttention(kind)) : std::nullopt;
  }
  std::string_view qualifier() const {
    if (kind_ == MixerKind::windowed) return "windowed_";
    return is_sparse() ? "compressed_sparse_" : "compressed_";
  }

  Activation build(BlockBuilder& b, const Activation& x) const {
    const auto scope = b.module("attention");
    const ModelShape& shape = b.shape();
    const CompressionShape& sizes = *shape.compression;
    const Dimension hidden = b.options().hidden();
    const Dimension ranks{"query ranks", sizes.q_rank};
    const Dimension queries{"attention heads", shape.heads, shape.head_dim, attention_axis(b)};
    const Dimension vector{"latent features", 1, shape.head_dim};

    const Activation query_latent = enter_mixer(
        b, norm(b, "query_norm", linear(b, "query_down", x, hidden, {{"down", ranks}}), sizes.q_rank));
    const Activation query = linear(b, "query_up", query_latent, ranks, {{"up", queries}});
    const Activation recent = enter_mixer(
        b, norm(b, "kv_norm", linear(b, "kv_down", x, hidden, {{"down", vector}}), shape.head_dim));
    ValueList inputs{query.value, recent.value};
    ValueList saved{query.value};
    if (kind_ != MixerKind::windowed) inputs.push_back(enter_mixer(b, compress(b, x, shape.head_dim)).value);
    if (is_sparse()) {
      saved.push_back(select_keys(b, x, query_latent, ratio(shape),
                                  [&] { return compress(b, x, shape.indexer->head_dim); }));
    }
    const Activation qkv = b.activation(query.rows, query.width + shape.head_dim);
    b.operation("norm and rotary", Elementwise{}, inputs, {qkv.value}, saved).kernels = 2;

    if (kind_ != MixerKind::windowed) {
      attend_to_entries(b, "compressed keys", qkv, 4 * query.width, shape.head_dim, ratio(shape),
                        is_sparse() ? shape.indexer->top_k * ratio(shape) : kEveryToken);
    }
    const AttentionHeads heads{
        queries, vector, shape.head_dim, vector.whole(), 4 * vector.whole(), shape.attention_sinks};
    return project_back(b, attention_core(b, qkv, heads, {shape.sliding_window}, shape.sliding_window));
  }

 private:
  bool is_sparse() const { return kind_ == MixerKind::compressed_sparse; }
  int ratio(const ModelShape& shape) const {
    return is_sparse() ? shape.compression->sparse_ratio : shape.compression->ratio;
  }

  /// An entry is a softmax-weighted sum over its tokens, and in a sparse layer over those of the entry before
  /// too. An engine keeps those tokens' values and weights in fp32: see vLLM's deepseek_v4/compressor.py.
  Activation compress(BlockBuilder& b, const Activation& x, int width) const {
    const auto scope = b.module("compressor");
    const int overlap = is_sparse() ? 2 : 1;
    const int tokens = ratio(b.shape());
    const Dimension features{"compressed features", overlap, width};
    const Activation projected =
        linear(b, "projection", x, b.options().hidden(), {{"value", features}, {"weight", features}});
    b.parameter("position_bias", {{{"positions", tokens}, features}});
    const double share = attention_axis(b) == Axis::tp ? 1 : x.rows * b.grid().attention_tp;
    b.keep_in_cache({.fixed_bytes = share * overlap * tokens * projected.width * kFloatBytes});
    const Activation entries = b.activation(x.rows, 1.0 * width / tokens);
    b.operation("compress", Elementwise{}, {projected.value}, {entries.value}, {projected.value}).kernels = 2;
    return norm(b, "norm", entries, width);
  }

  /// Each group of heads has a narrow projection of its own, so tp must divide the groups.
  static Activation project_back(BlockBuilder& b, const Activation& attended) {
    const ModelShape& shape = b.shape();
    const CompressionShape& sizes = *shape.compression;
    const Dimension groups{"output groups", sizes.out_groups, sizes.out_rank, attention_axis(b)};
    const Dimension one_group{"heads of a group", shape.heads / sizes.out_groups, shape.head_dim};
    const LinearOptions options{.part = WeightPart::attention_output};
    const Activation narrow = linear(b, "output_down", attended, one_group, {{"down", groups}}, options);
    return leave_mixer(b, linear(b, "output", narrow, groups, {{"output", b.options().hidden()}}, options));
  }

  MixerKind kind_;
};

}  // namespace sim::modules
