// Derives a block's backward pass from its forward one.
#pragma once

#include "models/architecture/block.h"

namespace sim {

struct TrainingFlow {
  Dataflow flow;
  /// What is live across the start of this instruction was saved for it.
  int first_backward_instruction = 0;
};

/// `forward` is the block's, perhaps with a loop. Recomputed operations and the loop's instructions keep
/// nothing and run again when their gradients are due. `checkpointed` recomputes every operation.
TrainingFlow with_backward_pass(const Block& block, const Dataflow& forward, bool checkpointed);

}  // namespace sim
