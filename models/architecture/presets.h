#pragma once

#include <vector>

#include "models/architecture/shape.h"

namespace sim {

struct ModelPreset {
  ModelShape shape;
  std::string hub_name;
};

const std::vector<ModelPreset>& model_presets();
/// Gives the part of a path that names its model. That is the last, less the folders of a checkpoint such as
/// global_step_40/actor, and less an owner as in Owner__Model or models--Owner--Model.
std::string_view model_name_in(std::string_view path);
/// Gives that part in lower case, less the words that name a tuning, which leave the shape as it is. Any
/// other word may change it (Qwen2.5-VL-7B, Qwen2.5-7B-AWQ), so it stays.
std::string without_tuning(std::string_view name);
/// Finds a preset by its name, by a Hub name such as Qwen/Qwen2.5-7B-Instruct or by a path, in any letter
/// case. Gives null if there is none.
const ModelShape* preset_by_name(std::string_view name);
/// The same, but it throws BadValue with the nearest name.
const ModelShape& find_model_preset(std::string_view name);

}  // namespace sim
