// A model's shape as Megatron's flags, which slime needs beside the checkpoint.
#pragma once

#include "models/execution.h"
#include "scenarios/frameworks/common/draft.h"

namespace sim {
class Overrides;
}

namespace sim::slime {

/// Adds the actor, and the reference and the critic that share its architecture. Gives the actor's shape.
/// Throws InvalidInput.
ModelShape add_models(Settings& settings, const ImportOptions& options, bool has_reference, bool has_critic,
                      Draft& draft);

/// The engine keeps its weights as the checkpoint at `path` has them.
Precision precision_of_checkpoint(std::string_view path, const ModelShape& shape);

void add_shape_flags(const ModelShape& shape, Overrides& out);

}  // namespace sim::slime
