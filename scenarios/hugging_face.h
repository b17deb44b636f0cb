#pragma once

#include <filesystem>

#include "models/architecture/shape.h"
#include "sim/base/document/node.h"

namespace sim {

/// The shape in a Hugging Face config.json, given as the file or its folder. Throws BadValue if the file
/// cannot be read, or holds a model that the shape cannot express exactly.
ModelShape read_hugging_face_config(std::filesystem::path path);
ModelShape shape_of_config(const Node& config);

}  // namespace sim
