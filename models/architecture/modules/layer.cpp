#include "models/architecture/modules/modules.h"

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

}  // namespace

Activation layer(BlockBuilder& b, bool experts, bool windowed) {
  const ModelShape& shape = b.shape();
  const Activation input = b.activation(b.options().residual_rows(), shape.hidden);
  Activation x = norm(b, "attention_norm", input, shape.hidden);
  x = shape.mla ? latent_attention(b, x, *shape.mla, windowed) : grouped_query_attention(b, x, windowed);
  const Activation attended = add_residual(b, input, x);
  x = norm(b, "mlp_norm", attended, shape.hidden);
  return add_residual(b, attended, experts ? mixture_of_experts(b, x) : dense_mlp(b, x));
}

}  // namespace sim::modules
