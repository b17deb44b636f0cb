#include "models/architecture/modules/modules.h"

namespace sim::modules {

Dimension vocabulary(const BlockBuilder& b) {
  // Megatron's make_vocab_size_divisible_by.
  const int pad_to = b.options().execution.backend == Backend::megatron ? 128 : 1;
  return {"vocabulary entries", b.shape().vocab, 1, Axis::tp, Uneven::pad, pad_to};
}

Activation embedding(BlockBuilder& b) {
  const Dimension hidden = b.options().hidden();
  b.parameter("tokens", {{vocabulary(b), hidden}});
  if (const int positions = b.shape().learned_positions; positions > 0) {
    b.parameter("positions", {{{"positions", positions}, hidden}});
  }
  const Activation looked_up = b.activation(1, hidden.whole());
  b.operation("lookup", Elementwise{.passes = 2}, {}, {looked_up.value});
  const Activation x = leave_tensor_parallel(b, looked_up);
  if (!b.options().drops_out()) return x;
  const Activation kept = b.like(x);
  const ValueId mask = b.constant(x.size(1));
  b.operation("dropout", Elementwise{}, {x.value}, {kept.value, mask}, {mask});
  return kept;
}

}  // namespace sim::modules
