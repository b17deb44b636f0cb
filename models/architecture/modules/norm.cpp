#include "models/architecture/modules/modules.h"

namespace sim::modules {

Activation norm(BlockBuilder& b, std::string_view name, const Activation& x, int width, int scales) {
  const auto scope = b.module(name, LayerPart::norm);
  const Tensor vector{{{"features", width, scales}}};
  b.parameter("scale", vector);
  if (b.shape().norm_bias) b.parameter("bias", vector);
  const Activation y = b.like(x);
  if (b.options().fused) {
    b.operation("norm", Elementwise{}, {x.value}, {y.value}, {x.value});
    return y;
  }
  // Eager RMSNorm casts to fp32, squares, averages, scales and casts back, and keeps two of those tensors.
  // Its kernels move 36 bytes an element, where the inputs and outputs have 10.
  const ValueId widened = b.constant(x.size(kFloatBytes));
  const ValueId normalised = b.constant(x.size());
  Operation& eager = b.operation("norm", Elementwise{.passes = 3.6}, {x.value},
                                 {y.value, widened, normalised}, {widened, normalised});
  eager.kernels = 8;
  eager.backward_scratch = x.size(2 * kFloatBytes);
  return y;
}

}  // namespace sim::modules
