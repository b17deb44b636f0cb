// Which preset a checkpoint's name stands for, where it is not the preset's own.
#pragma once

#include "models/architecture/shape.h"

namespace sim {

/// Gives the preset that a model of this name is taken to be shaped like, or null.
const ModelShape* preset_shaped_like(std::string name);

}  // namespace sim
