// Derives a block's backward pass from its forward one.
#pragma once

#include "models/architecture/block.h"

namespace sim {

struct TrainingFlow {
  Dataflow flow;
  int first_backward_step = 0;  ///< What is live across the start of this step was saved for it.
};

/// `forward` is the block's, perhaps with a loop. Recomputed operations and the loop's steps keep nothing
/// and run again when their gradients are due. `checkpointed` recomputes every operation.
TrainingFlow with_backward_pass(const Block& block, const Dataflow& forward, bool checkpointed);

}  // namespace sim
