#include "sim/api/list.h"

#include "models/architecture/module_tree.h"
#include "scenarios/format/sections.h"
#include "sim/search/plugins.h"

namespace sim::api {
namespace {

std::vector<ListedModel> listed_models() {
  std::vector<ListedModel> models;
  for (const ModelPreset& preset : model_presets())
    models.push_back({preset, count_parameters(preset.shape)});
  return models;
}

std::vector<ListedStrategy> listed_strategies(std::span<const std::filesystem::path> plugins) {
  search::Strategies strategies;
  for (const std::filesystem::path& library : plugins) strategies.load(library);
  std::vector<ListedStrategy> listed;
  for (const search::Strategy& strategy : strategies.all())
    listed.push_back({std::string(strategy.name), std::string(strategy.summary)});
  return listed;
}

std::vector<ListedKey> listed_keys() {
  std::vector<ListedKey> keys;
  for (const KeySection& section : all_key_sections()) {
    for (const KeyInfo& key : section.keys) keys.push_back({section.path, key.name, key.fallback, key.help});
  }
  return keys;
}

std::vector<ListedConstant> listed_constants() {
  std::vector<ListedConstant> constants;
  for (const ConstantDefinition& definition : constant_definitions()) {
    for (const auto& [owner, values] : built_in_constant_values()) {
      if (const auto value = values.find(std::string(definition.name)); value != values.end())
        constants.push_back({&definition, owner, value->second});
    }
  }
  return constants;
}

Node item_json(const DevicePreset& preset) {
  const Device& device = preset.device;
  return Node::map({{"name", Node::text(device.preset)},
                    {"family", Node::text(device.family)},
                    {"memory_bytes", Node::integer(device.memory.count())},
                    {"bf16_flops_per_s", Node::real(device.bf16_flops.per_second)},
                    {"fp8_flops_per_s", Node::real(device.fp8_flops.per_second)},
                    {"memory_bytes_per_s", Node::real(device.memory_bandwidth.per_second)},
                    {"scale_up_bytes_per_s", Node::real(device.scale_up_bandwidth.per_second)},
                    {"network_bytes_per_s", Node::real(preset.usual_network.per_second)},
                    {"host_bytes_per_s", Node::real(device.host_bandwidth.per_second)}});
}

Node item_json(const ListedModel& model) {
  const ModelShape& shape = model.preset.shape;
  return Node::map({{"name", Node::text(shape.name)},
                    {"parameters", Node::integer(model.parameters)},
                    {"layers", Node::integer(shape.layers)},
                    {"hidden", Node::integer(shape.hidden)},
                    {"heads", Node::integer(shape.heads)},
                    {"kv_heads", Node::integer(shape.kv_heads)},
                    {"experts", Node::integer(shape.experts)},
                    {"hub_name", Node::text(model.preset.hub_name)}});
}

Node item_json(const Algorithm& algorithm) {
  Node stages = Node::list();
  for (const std::vector<AlgorithmRpc>& stage : algorithm.stages) {
    Node& names = stages.items.emplace_back(Node::list());
    for (const AlgorithmRpc& rpc : stage) names.items.push_back(Node::text(rpc.name));
  }
  return Node::map({{"name", Node::text(algorithm.name)}, {"stages", std::move(stages)}});
}

Node item_json(const ListedStrategy& strategy) {
  return Node::map({{"name", Node::text(strategy.name)}, {"summary", Node::text(strategy.summary)}});
}

Node item_json(const ListedKey& key) {
  return Node::map({{"section", Node::text(key.section)},
                    {"name", Node::text(key.name)},
                    {"default", Node::text(key.fallback)},
                    {"meaning", Node::text(key.meaning)}});
}

/// The values have their units, as a scenario spells them.
Node item_json(const ListedConstant& constant) {
  const ConstantDefinition& definition = *constant.definition;
  return Node::map({{"name", Node::text(definition.name)},
                    {"owner", Node::text(constant.owner)},
                    {"value", Node::text(definition.format(constant.value))},
                    {"low", Node::text(definition.format(definition.low))},
                    {"high", Node::text(definition.format(definition.high))},
                    {"meaning", Node::text(definition.meaning)}});
}

}  // namespace

Node ListResult::json() const {
  Node rows = Node::list();
  std::visit(
      [&](const auto& all) {
        for (const auto& item : all) rows.items.push_back(item_json(item));
      },
      items);
  return rows;
}

ListResult list(const ListOptions& options) {
  if (!options.plugins.empty() && options.topic != Topic::strategies)
    throw BadOption("plugin", "it goes only with strategies");
  switch (options.topic) {
    case Topic::devices: return {device_presets()};
    case Topic::models: return {listed_models()};
    case Topic::algorithms: return {algorithms()};
    case Topic::strategies: return {listed_strategies(options.plugins)};
    case Topic::keys: return {listed_keys()};
    case Topic::constants: break;
  }
  return {listed_constants()};
}

}  // namespace sim::api
