#pragma once

#include <vector>

#include "models/architecture/shape.h"

namespace sim {

struct ModelPreset {
  ModelShape shape;
  std::string hub_name;
};

const std::vector<ModelPreset>& model_presets();
/// Finds a preset by its name or by a Hub name such as Qwen/Qwen2.5-7B-Instruct, in any letter case.
/// Throws BadValue with the nearest name.
const ModelShape& find_model_preset(std::string_view name);

}  // namespace sim
