// The micro-batches that decide whether a pass fits. They follow from the distribution of lengths in closed
// form, so they never shrink as the micro-batch, the lengths or the batch grow.
#pragma once

#include "models/setup.h"
#include "models/workload/load.h"
#include "models/workload/sequences.h"

namespace sim {

struct FullestLoads {
  Load worst;  ///< This is the fullest micro-batch of an ordinary step.
  Load usual;  ///< Those beside it in a pipeline are of this size.
  Load share;  ///< This is all that its replica has in that optimizer step.
};

/// Gives the sequences of one replica in one optimizer step.
int sequences_of_a_replica(const Sequences& sequences, const RpcSetup& setup);

/// The loads are a replica's, before cp splits them.
FullestLoads fullest_loads(const Sequences& sequences, const RpcSetup& setup);

/// Gives the tokens of a micro-batch in which every sequence is as long as allowed.
double most_tokens_possible(const Sequences& sequences, const RpcSetup& setup);
/// Gives the chance that some replica has more than `tokens` for one optimizer step, within so many instances
/// of the RPC.
double chance_of_a_larger_share(double tokens, int instances, const Sequences& sequences,
                                const RpcSetup& setup);
/// Gives the chance that some micro-batch has more than `tokens` within so many instances of the RPC.
double chance_of_a_fuller_one(double tokens, int instances, const Sequences& sequences,
                              const RpcSetup& setup);

}  // namespace sim
