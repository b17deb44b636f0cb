// Which preset a checkpoint's name stands for, where it is not the preset's own.
#pragma once

#include "models/architecture/shape.h"

namespace sim {

/// Gives the preset that a model of this name is taken to be shaped like, or null. The name must hold a
/// preset's, and no other word of it may tell of another shape.
const ModelShape* preset_shaped_like(std::string_view name);

/// Gives the format of the weights, if the model's name tells it. That is `none` for 16 bits.
std::optional<Quantization> format_named_in(std::string_view path);

/// Says whether `path` is a preset's own name on the Hub, and `shape` has that preset's context.
bool is_as_published(std::string_view path, const ModelShape& shape);

}  // namespace sim
