#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sim {

enum class Head : std::uint8_t { lm, value };
constexpr auto names_of(Head /*tag*/) { return std::to_array<std::string_view>({"lm", "value"}); }

/// Multi-head latent attention. A `q_rank` of 0 projects queries directly.
struct LatentAttention {
  int q_rank = 0;
  int kv_rank = 0;
  int nope_dim = 0;
  int rope_dim = 0;
  int v_dim = 0;

  bool operator==(const LatentAttention&) const = default;
};

/// A decoder-only transformer. The members are the keys of a scenario's model, described in docs/scenario.md.
struct ModelShape {
  std::string name;
  int layers = 0;
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_dim = 0;
  int ffn = 0;
  int vocab = 0;
  bool gated = true;
  bool tied_embeddings = false;
  bool qkv_bias = false;
  bool out_bias = false;
  bool mlp_bias = false;
  bool norm_bias = false;
  bool router_bias = false;
  bool qk_norm = false;
  bool post_norms = false;
  bool attention_sinks = false;
  bool dropout = false;
  int learned_positions = 0;
  int sliding_window = 0;
  int full_attention_every = 0;
  int experts = 0;
  int top_k = 0;
  int expert_ffn = 0;
  int shared_experts = 0;
  int dense_layers = 0;
  std::optional<LatentAttention> mla;
  Head head = Head::lm;
  int lora_rank = 0;

  /// False for `{}`, a model whose costs are all given.
  bool known() const { return layers > 0; }
  bool has_experts_in(int layer) const { return experts > 0 && layer >= dense_layers; }
  bool has_window_in(int layer) const {
    return sliding_window > 0 && (full_attention_every == 0 || (layer + 1) % full_attention_every != 0);
  }
  bool operator==(const ModelShape&) const = default;
};

}  // namespace sim
