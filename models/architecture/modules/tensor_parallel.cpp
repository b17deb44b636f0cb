#include "models/architecture/modules/modules.h"

namespace sim::modules {

Activation enter_tensor_parallel(BlockBuilder& b, const Activation& x) {
  if (b.grid().tp == 1) return x;
  if (!b.options().splits_sequence) {
    // Nothing moves forward, so the same tensor goes on.
    b.operation(
        "tp copy",
        Communication{.bytes = x.size(), .backward = Collective::all_reduce, .beside_gradients = true},
        {x.value}, {});
    return x;
  }
  Activation gathered = b.activation(1, x.width);
  gathered.stored = x.stored;
  const Communication gather{.bytes = gathered.size(),
                             .forward = Collective::all_gather,
                             .backward = Collective::reduce_scatter,
                             .gathers_again = true,
                             .beside_gradients = true};
  b.operation("tp gather", gather, {x.value}, {gathered.value});
  return gathered;
}

Activation leave_tensor_parallel(BlockBuilder& b, const Activation& x) {
  if (b.grid().tp == 1) return x;
  if (!b.options().splits_sequence) {
    b.operation("tp sum", Communication{Group::tp, x.size(), Collective::all_reduce, Collective::none},
                {x.value}, {});
    return x;
  }
  const Activation shard = b.activation(b.options().residual_rows(), x.width);
  const Communication scatter{Group::tp, x.size(), Collective::reduce_scatter, Collective::all_gather};
  b.operation("tp scatter", scatter, {x.value}, {shard.value});
  return shard;
}

}  // namespace sim::modules
