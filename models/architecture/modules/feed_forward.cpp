#include "models/architecture/modules/modules.h"

namespace sim::modules {
namespace {

Activation nonlinearity(BlockBuilder& b, const Activation& x, bool routed) {
  const auto scope = routed ? b.module("activation", LayerPart::moe_act) : b.module("activation");
  const bool gated = b.shape().gated;
  const Activation y = b.activation(x.rows, gated ? x.width / 2 : x.width);
  if (b.options().fused || !gated) {
    b.operation("activation", Elementwise{}, {x.value}, {y.value}, {x.value});
  } else {
    const ValueId gate = b.constant(y.size());
    b.operation("activation", Elementwise{.passes = 1.25}, {x.value}, {y.value, gate}, {x.value, gate})
        .kernels = 2;
  }
  return y;
}

}  // namespace

Activation feed_forward(BlockBuilder& b, const Activation& x, const Dimension& width, bool routed) {
  const Dimension hidden = b.options().hidden();
  const LinearOptions options{.bias = b.shape().mlp_bias, .routed = routed};
  const int first_instruction = b.next_instruction();
  const Activation up = b.shape().gated
                            ? linear(b, "up", x, hidden, {{"gate", width}, {"up", width}}, options)
                            : linear(b, "up", x, hidden, {{"up", width}}, options);
  const Activation down = linear(b, "down", nonlinearity(b, up, routed), width, {{"down", hidden}}, options);
  b.mark_chunkable_from(first_instruction);
  return down;
}

}  // namespace sim::modules
