#include "scenarios/frameworks/common/model_lookup.h"

#include "models/architecture/presets.h"
#include "scenarios/format/sections.h"
#include "scenarios/frameworks/common/model_names.h"

namespace sim {

ModelShape shape_of_entry(const Node& model) {
  Diagnostics diagnostics;
  ModelShape shape;
  const Node document = Node::map({{"models", Node::map({{"actor", model}})}});
  const Field field = Field(document, diagnostics).at({"models", "actor"});
  field.attempt([&] { shape = read_model(field); });
  diagnostics.throw_errors();
  return shape;
}

const ModelShape* first_preset_with(const std::function<bool(const ModelShape&)>& is_wanted) {
  const auto found = std::ranges::find_if(model_presets(), is_wanted, &ModelPreset::shape);
  return found == model_presets().end() ? nullptr : &found->shape;
}

Quantization format_of_checkpoint(std::string_view path, const ModelShape& shape) {
  return format_named_in(model_name_in(path)).value_or(shape.quantization[WeightPart::experts]);
}

}  // namespace sim
