#include "sim/api/list.h"

#include "sim/base/quantity_text.h"
#include "sim/cli/search_flags.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

/// A row of a listing has a heading and a text for each column.
using ListRow = std::vector<std::pair<std::string_view, std::string>>;

std::string count_or_blank(std::int64_t count) { return count == 0 ? "" : std::to_string(count); }

template <class Unit>
std::string rate_or_blank(Rate<Unit> rate, double unit) {
  return rate.per_second == 0 ? "" : fmt::format("{:g}", rate.per_second / unit);
}

ListRow list_row(const DevicePreset& preset) {
  const Device& device = preset.device;
  return {{"name", device.preset},
          {"family", device.family},
          {">memory", rounded_text(device.memory)},
          {">bf16 TFLOP/s", rate_or_blank(device.bf16_flops, 1e12)},
          {">fp8", rate_or_blank(device.fp8_flops, 1e12)},
          {">memory GB/s", rate_or_blank(device.memory_bandwidth, 1e9)},
          {">scale-up", rate_or_blank(device.scale_up_bandwidth, 1e9)},
          {">network", rate_or_blank(preset.usual_network, 1e9)},
          {">host", rate_or_blank(device.host_bandwidth, 1e9)}};
}

ListRow list_row(const api::ListedModel& model) {
  const ModelShape& shape = model.preset.shape;
  return {{"name", shape.name},
          {">parameters", rounded_count(static_cast<double>(model.parameters))},
          {">layers", count_or_blank(shape.layers)},
          {">hidden", count_or_blank(shape.hidden)},
          {">heads", count_or_blank(shape.heads)},
          {">KV heads", count_or_blank(shape.kv_heads)},
          {">experts", count_or_blank(shape.experts)},
          {"hub_name", model.preset.hub_name}};
}

ListRow list_row(const Algorithm& algorithm) {
  std::vector<std::string> stages;
  for (const std::vector<AlgorithmRpc>& stage : algorithm.stages) {
    std::vector<std::string> names;
    names.reserve(stage.size());
    for (const AlgorithmRpc& rpc : stage)
      names.push_back(rpc.optional ? fmt::format("[{}]", rpc.name) : std::string(rpc.name));
    stages.push_back(fmt::format("{}", fmt::join(names, ", ")));
  }
  return {{"name", std::string(algorithm.name)},
          {"RPCs; those in brackets only if `models` has their role",
           fmt::format("{}", fmt::join(stages, " -> "))}};
}

ListRow list_row(const api::ListedStrategy& strategy) {
  return {{"name", strategy.name}, {"summary", strategy.summary}};
}

ListRow list_row(const api::ListedKey& key) {
  return {{"section", std::string(key.section)},
          {"name", std::string(key.name)},
          {"default", std::string(key.fallback)},
          {"meaning", std::string(key.meaning)}};
}

ListRow list_row(const api::ListedConstant& constant) {
  const ConstantDefinition& definition = *constant.definition;
  return {{"name", std::string(definition.name)},       {"owner", constant.owner},
          {"value", definition.format(constant.value)}, {"low", definition.format(definition.low)},
          {"high", definition.format(definition.high)}, {"meaning", std::string(definition.meaning)}};
}

template <class Item>
void print_items(const std::vector<Item>& items, const Console& console) {
  std::vector<std::string> headings;
  for (const auto& [heading, text] : list_row(items.front())) headings.emplace_back(heading);
  TextTable table(headings);
  for (const Item& item : items) {
    std::vector<std::string> texts;
    for (const auto& [heading, text] : list_row(item)) texts.push_back(text);
    table.add(std::move(texts));
  }
  table.print(console);
}

api::Topic topic_named(const std::string& name) {
  const std::vector<std::string> topics = all_names<api::Topic>();
  if (std::count(topics.begin(), topics.end(), name) == 0)
    throw BadValue("cannot list {}; {}", in_quotes(name), suggest(name, topics));
  return parse_enum<api::Topic>(name);
}

ExitCode list(const Arguments& arguments, const Console& console) {
  const std::string topic = lower_case(arguments.operands.front());
  if (arguments.has("plugin") && topic != "strategies") throw BadValue("--plugin goes only with strategies");
  const api::ListResult result = api::list({.topic = topic_named(topic), .plugins = plugins_of(arguments)});
  if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    std::visit([&](const auto& items) { print_items(items, console); }, result.items);
  }
  return ExitCode::done;
}

}  // namespace

Command list_command() {
  return {"list",
          "WHAT",
          "what is built in: devices, models, algorithms, strategies, keys or constants",
          "sim list models",
          {kJsonFlag, kPluginFlag},
          list};
}

}  // namespace sim::cli
