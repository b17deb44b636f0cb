// The ways to split a model over a mesh.
#pragma once

#include "scenarios/scenario.h"

namespace sim::search {

/// The settings that search leaves alone, such as the backend and the precision: those of the RPC's own
/// entry, else of a like RPC's, else the defaults.
Execution template_for(const Scenario& scenario, int rpc);

/// `base` on `mesh` in every layout that is legal and that the framework can launch, with no savings and no
/// offload.
std::vector<Execution> layouts_on(const Scenario& scenario, const Rpc& rpc, const Execution& base,
                                  const Mesh& mesh);

/// Gives the layout a token budget that just holds a sequence where lengths vary, and else leaves its count
/// of 1. Each layout of layouts_on is legal with this micro-batch.
Execution with_smallest_micro_batch(Execution layout, const Rpc& rpc);

}  // namespace sim::search
