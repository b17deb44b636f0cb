#pragma once

#include "models/architecture/modules/modules.h"

namespace sim::modules {

/// A router sends each token to `top_k` of many small MLPs, and every token passes through the shared ones.
class MixtureOfExperts {
 public:
  static std::optional<MixtureOfExperts> in(const ModelShape& shape, int layer) {
    return shape.experts > 0 && layer >= shape.dense_layers ? std::optional(MixtureOfExperts{})
                                                            : std::nullopt;
  }
  static std::string_view qualifier() { return "moe_"; }
  bool operator==(const MixtureOfExperts&) const = default;

  static Activation build(BlockBuilder& b, const Activation& x) {
    const auto scope = b.module("moe", LayerPart::moe);
    const Grid& grid = b.grid();
    // An engine's tp ranks already hold every token, so each runs its experts in place and one sum follows.
    const bool in_place = !b.options().splits_sequence && grid.ep * grid.etp == grid.tp;
    std::optional<Activation> shared;
    if (b.shape().shared_experts > 0) {
      shared = shared_experts(b, x);
      if (!in_place) shared = leave_tensor_parallel(b, *shared);
    } else if (in_place) {
      enter_tensor_parallel(b, x);
    }
    const ValueId choices = router(b, x);
    Activation out =
        in_place ? unpermute(b, routed_experts(b, permute(b, x, choices, 1.0 * b.shape().top_k / grid.ep)), x)
                 : dispatch_and_combine(b, x, choices);
    if (shared) {
      const Activation sum = b.like(x);
      b.operation("add", Elementwise{}, {out.value, shared->value}, {sum.value}).input_gradient =
          InputGradient::same_as_output;
      out = sum;
    }
    return in_place ? leave_tensor_parallel(b, out) : out;
  }

 private:
  /// Scores every expert in fp32 and picks the best `top_k`.
  static ValueId router(BlockBuilder& b, const Activation& x) {
    const auto scope = b.module("router");
    const Dimension experts{"experts", b.shape().experts};
    b.parameter("weight", {{experts, b.options().hidden()}});
    if (b.shape().router_bias) b.parameter("bias", {{experts}});
    const Size scores_size{.per_token = x.rows * experts.whole() * kFloatBytes};
    const ValueId scores = b.value({scores_size});
    const ValueId choices = b.value({scores_size});
    const Matmul matmul{.rows_per_token = x.rows,
                        .k = x.width,
                        .n = experts.whole(),
                        .trains_weight = b.shape().lora_rank == 0};
    b.operation("matmul", matmul, {x.value}, {scores}, {x.value});
    b.operation("top k", Elementwise{}, {scores}, {choices}, {scores, choices}).kernels = 6;
    return choices;
  }

  static Activation move_rows(BlockBuilder& b, const Activation& x, double rows, Group group,
                              Collective forward, Collective backward) {
    const Activation moved = b.activation(rows, x.width);
    const Size bytes = rows > x.rows ? moved.size() : x.size();
    b.operation(group == Group::ep ? "ep exchange" : "etp exchange",
                Communication{.group = group,
                              .bytes = bytes,
                              .forward = forward,
                              .backward = backward,
                              .copies = b.shape().top_k},
                {x.value}, {moved.value});
    return moved;
  }

  /// Copies each token for each of its experts. Routing is taken to be even.
  static Activation permute(BlockBuilder& b, const Activation& x, ValueId choices, double rows) {
    const Activation copies = b.activation(rows, x.width);
    b.operation("permute", Elementwise{}, {x.value, choices}, {copies.value}).kernels = 3;
    return copies;
  }

  static Activation unpermute(BlockBuilder& b, const Activation& copies, const Activation& x) {
    const Activation summed = b.like(x);
    b.operation("unpermute", Elementwise{}, {copies.value}, {summed.value}).kernels = 2;
    return summed;
  }

  static Activation routed_experts(BlockBuilder& b, const Activation& copies) {
    const auto scope = b.module("experts");
    return feed_forward(b, copies, {"expert features", b.shape().expert_ffn, 1, Axis::etp, Uneven::pad},
                        true);
  }

  /// Tokens travel to their experts and back.
  static Activation dispatch_and_combine(BlockBuilder& b, const Activation& x, ValueId choices) {
    const Grid& grid = b.grid();
    const double sent = 1.0 * b.shape().top_k / grid.tp;
    Activation copies = permute(b, x, choices, sent);
    if (grid.ep > 1)
      copies = move_rows(b, copies, sent, Group::ep, Collective::all_to_all, Collective::all_to_all);
    if (grid.etp > 1)
      copies = move_rows(b, copies, sent * grid.etp, Group::etp, Collective::all_gather,
                         Collective::reduce_scatter);
    copies = routed_experts(b, copies);
    if (grid.etp > 1)
      copies = move_rows(b, copies, sent, Group::etp, Collective::reduce_scatter, Collective::all_gather);
    if (grid.ep > 1)
      copies = move_rows(b, copies, sent, Group::ep, Collective::all_to_all, Collective::all_to_all);
    return unpermute(b, copies, x);
  }

  static Activation shared_experts(BlockBuilder& b, const Activation& x) {
    const auto scope = b.module("shared_experts");
    const Dimension width{"expert features", b.shape().expert_ffn, b.shape().shared_experts, Axis::tp,
                          Uneven::pad};
    return feed_forward(b, enter_tensor_parallel(b, x), width, false);
  }
};

}  // namespace sim::modules
