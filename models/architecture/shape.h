#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "models/workload/load.h"

namespace sim {

enum class Head : std::uint8_t { lm, value };
constexpr auto names_of(Head /*tag*/) { return std::to_array<std::string_view>({"lm", "value"}); }

/// How a checkpoint was published. MXFP4 applies to the routed experts alone.
enum class Quantization : std::uint8_t { none, mxfp4 };
constexpr auto names_of(Quantization /*tag*/) { return std::to_array<std::string_view>({"none", "mxfp4"}); }

/// The sizes of multi-head latent attention. A `q_rank` of 0 projects queries directly.
struct LatentShape {
  int q_rank = 0;
  int kv_rank = 0;
  int nope_dim = 0;
  int rope_dim = 0;
  int v_dim = 0;

  bool operator==(const LatentShape&) const = default;
};

/// A decoder-only transformer. The members are the keys of a scenario's model, described in docs/scenario.md.
/// layers/layer.h turns them into a list of layers.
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
  int max_positions = 0;  ///< It is 0 if unknown.
  int sliding_window = 0;
  int full_attention_every = 0;
  int experts = 0;
  int top_k = 0;
  int expert_ffn = 0;
  int shared_experts = 0;
  int dense_layers = 0;
  std::optional<LatentShape> mla;
  Quantization quantization = Quantization::none;
  std::optional<bool> fp8_blocks;
  Head head = Head::lm;
  int lora_rank = 0;

  /// False for `{}`, a model whose costs are all given.
  bool known() const { return layers > 0; }
  /// Gives the tokens that attention sees in `layer`.
  int window_in(int layer) const {
    const bool is_full = full_attention_every > 0 && (layer + 1) % full_attention_every == 0;
    return sliding_window > 0 && !is_full ? sliding_window : kEveryToken;
  }
  bool operator==(const ModelShape&) const = default;
};

}  // namespace sim
