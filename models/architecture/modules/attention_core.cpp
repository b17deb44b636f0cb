#include "models/architecture/modules/modules.h"

namespace sim::modules {
namespace {

/// Keeps the scores of every pair of tokens: the 5as/h term of Korthikanti et al. 2022.
void plain_attention(BlockBuilder& b, const Activation& qkv, const Activation& out, double heads,
                     Attention work, double value_flops) {
  const Size scores_size{.per_square = heads * qkv.rows * kHalfBytes};
  const ValueId scores = b.value({scores_size});
  ValueId weights = b.value({scores_size});
  work.flops_per_pair -= value_flops;
  b.operation("scores", work, {qkv.value}, {scores}, {qkv.value});
  b.operation("softmax", Elementwise{}, {scores}, {weights}, {weights});
  if (b.options().drops_out()) {
    const ValueId mask = b.constant(scores_size * 0.5);
    const ValueId kept = b.value({scores_size});
    b.operation("dropout", Elementwise{}, {weights}, {kept, mask}, {mask});
    weights = kept;
  }
  b.operation("context", Attention{.flops_per_pair = value_flops, .flash = false}, {weights, qkv.value},
              {out.value}, {weights, qkv.value});
}

bool is_summed(const BlockBuilder& b, Reach reach) {
  return reach.mask == Reach::Mask::latest &&
         (reach.window == kEveryToken || reach.window == b.shape().summed_window());
}

}  // namespace

/// The ranks that share a request are consecutive: see SGLang's layers/dp_attention.py.
Axis attention_axis(const BlockBuilder& b) {
  if (b.options().type != RpcType::generate || !b.options().execution.attention_dp) return Axis::tp;
  return b.grid().attention_tp > 1 ? Axis::attention_tp : Axis::replicated;
}

Activation enter_mixer(BlockBuilder& b, const Activation& x) {
  if (attention_axis(b) == Axis::tp) return enter_tensor_parallel(b, x);
  if (attention_axis(b) == Axis::replicated) return x;
  const Activation gathered = b.activation(x.rows * b.grid().attention_tp, x.width);
  b.operation("tp gather", Communication{Group::attention_tp, gathered.size(), Collective::all_gather},
              {x.value}, {gathered.value});
  return gathered;
}

Activation leave_mixer(BlockBuilder& b, const Activation& x) {
  if (attention_axis(b) == Axis::tp) return leave_tensor_parallel(b, x);
  if (attention_axis(b) == Axis::replicated) return x;
  const Activation shard = b.activation(b.options().residual_rows(), x.width);
  b.operation("tp scatter", Communication{Group::attention_tp, x.size(), Collective::reduce_scatter},
              {x.value}, {shard.value});
  return shard;
}

Activation exchange_heads(BlockBuilder& b, const Activation& x, double width, int tensors) {
  const Activation exchanged = b.activation(x.rows, width);
  const Communication exchange{Group::cp, exchanged.size(), Collective::all_to_all, Collective::all_to_all};
  b.operation("cp exchange", exchange, {x.value}, {exchanged.value}).kernels = tensors;
  return exchanged;
}

Activation rotary_embedding(BlockBuilder& b, const Activation& qkv) {
  if (b.shape().learned_positions > 0) return qkv;
  const Activation rotated = b.like(qkv);
  const bool fused = b.options().fused;
  b.operation("rotary", Elementwise{.passes = fused ? 1.0 : 4.0}, {qkv.value}, {rotated.value}).kernels =
      fused ? 2 : 10;
  return rotated;
}

void attend_to_entries(BlockBuilder& b, std::string_view name, const Activation& queries, double flops,
                       double elements, int ratio, int window) {
  const double share = queries.rows / ratio;
  const Attention work{.flops_per_pair = flops * share,
                       .is_summed = is_summed(b, {window}),
                       .reach = {window},
                       .cache_elements_per_token = elements * share,
                       .decode_flops_per_pair = flops * share};
  b.keep_in_cache({work.cache_elements_per_token});
  b.operation(name, work, {queries.value}, {});
}

Activation attention_core(BlockBuilder& b, const Activation& qkv, const AttentionHeads& heads, Reach reach,
                          int tokens_kept) {
  const bool sees_images = b.options().sees_images;
  if (sees_images) reach.mask = Reach::Mask::own_image;
  const auto scope = b.module("core", LayerPart::attention);
  const Execution& execution = b.options().execution;
  const int cp = b.grid().cp;
  const bool ulysses = cp > 1 && execution.cp_mode == ContextMode::ulysses;
  const double local_heads = b.local(heads.queries) / heads.queries.width;
  if (heads.has_sinks)
    b.parameter("sinks", {{{heads.queries.units, heads.queries.count, 1, heads.queries.axis}}});

  Activation input = qkv;
  if (ulysses) {
    Dimension queries = heads.queries;
    Dimension keys_and_values = heads.keys_and_values;
    queries.axis = keys_and_values.axis = Axis::tp_cp;
    keys_and_values.uneven = Uneven::pad;
    input = exchange_heads(b, qkv, (b.local(queries) + b.local(keys_and_values)) * cp, 3);
  }
  const Size passed_on{.per_token =
                           cp > 1 && !ulysses ? b.local(heads.keys_and_values) * qkv.rows * kHalfBytes : 0};
  const auto padded = [](int width) { return 32.0 * static_cast<double>(divide_rounding_up(width, 32)); };
  const double head_rows = local_heads * qkv.rows;
  const Attention work{
      .flops_per_pair = 2 * head_rows * (heads.queries.width + heads.value_width),
      .padding = (padded(heads.queries.width) + padded(heads.value_width)) /
                 (heads.queries.width + heads.value_width),
      .flash = execution.flash_attention,
      .is_summed = is_summed(b, reach),
      .reach = reach,
      .ring_bytes_per_token = passed_on.per_token,
      .cache_elements_per_token = sees_images ? 0 : heads.cache_elements_per_token * qkv.rows,
      .decode_flops_per_pair = heads.decode_flops_per_head * head_rows};
  if (!sees_images) b.keep_in_cache({work.cache_elements_per_token, tokens_kept});
  const Activation out = b.activation(qkv.rows, local_heads * heads.value_width);
  if (!work.flash) {
    plain_attention(b, input, out, local_heads, work, 2 * head_rows * heads.value_width);
  } else if (passed_on.grows()) {
    // Each step of the ring runs attention on the keys just received, then merges the partial results.
    const ValueId received = b.constant(passed_on);
    b.operation("ring attention", work, {input.value}, {out.value, received},
                {input.value, out.value, received})
        .kernels = 4 * cp;
  } else {
    b.operation("flash attention", work, {input.value}, {out.value}, {input.value, out.value}).kernels = 2;
  }
  return ulysses ? exchange_heads(b, out, out.width, 1) : out;
}

}  // namespace sim::modules
