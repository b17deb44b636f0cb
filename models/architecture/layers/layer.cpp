#include "models/architecture/layers/layer.h"

namespace sim::modules {
namespace {

Activation add_residual(BlockBuilder& b, const Activation& x, Activation branch) {
  if (b.shape().post_norms) branch = norm(b, "post_norm", branch, b.shape().hidden);
  const Activation sum = b.like(x);
  ValueList outputs{sum.value};
  ValueList saved;
  if (b.options().drops_out()) {
    saved = {b.constant(x.size(1))};
    outputs.push_back(saved[0]);
  }
  b.operation("residual", Elementwise{}, {x.value, branch.value}, outputs, saved).input_gradient =
      InputGradient::same_as_output;
  return sum;
}

template <class Kinds, std::size_t Index = 0>
Kinds first_to_claim(const ModelShape& shape, int layer) {
  const auto kind = std::variant_alternative_t<Index, Kinds>::in(shape, layer);
  if constexpr (Index + 1 < std::variant_size_v<Kinds>) {
    if (!kind) return first_to_claim<Kinds, Index + 1>(shape, layer);
  }
  return kind.value();
}

}  // namespace

Layer Layer::in(const ModelShape& shape, int layer) {
  return {first_to_claim<Mixer>(shape, layer), first_to_claim<Mlp>(shape, layer)};
}

///   h = x + mixer(norm(x)),  y = h + mlp(norm(h))
Block Layer::build(const BlockOptions& options, std::vector<Dimension>& misfits) const {
  BlockBuilder b("layer", options, misfits);
  const auto add_branch = [&](const Activation& x, std::string_view norm_name, const auto& kinds) {
    const Activation normed = norm(b, norm_name, x, options.shape.hidden);
    return add_residual(b, x, std::visit([&](const auto& kind) { return kind.build(b, normed); }, kinds));
  };
  const Activation input = b.activation(options.residual_rows(), options.shape.hidden);
  Block block = b.finish(add_branch(add_branch(input, "attention_norm", mixer), "mlp_norm", mlp));
  const auto qualifier = [](const auto& kind) { return kind.qualifier(); };
  block.qualifiers = {std::visit(qualifier, mixer), std::visit(qualifier, mlp)};
  return block;
}

}  // namespace sim::modules
