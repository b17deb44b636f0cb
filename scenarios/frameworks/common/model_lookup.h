// Finds a model's shape where a launch gives its sizes beside a checkpoint's path.
#pragma once

#include <functional>

#include "models/architecture/shape.h"
#include "sim/base/document/node.h"

namespace sim {

/// Gives the shape of an entry of a scenario's `models`. Throws InvalidInput.
ModelShape shape_of_entry(const Node& model);

/// Gives the first preset whose shape is wanted, or null.
const ModelShape* first_preset_with(const std::function<bool(const ModelShape&)>& is_wanted);

/// Gives the format in which a checkpoint stores its experts or its MLPs. A word of its name decides, if one
/// tells.
Quantization format_of_checkpoint(std::string_view path, const ModelShape& shape);

}  // namespace sim
