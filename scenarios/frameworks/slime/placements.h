// slime's flags as the entries of a scenario's placement, less their meshes and their offload.
#pragma once

#include "scenarios/frameworks/common/draft.h"

namespace sim::slime {

/// The trainers have one layout and one size of micro-batch between them.
Node trainer_entry(Settings& settings, const ModelShape& shape, Draft& draft);

/// `most_requests` applies if no flag limits an engine's batch.
Node engine_entry(Settings& settings, const ModelShape& shape, int most_requests, Draft& draft);

}  // namespace sim::slime
