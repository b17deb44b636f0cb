#include "models/architecture/module_tree.h"
#include "models/architecture/presets.h"
#include "scenarios/format/algorithms.h"
#include "scenarios/format/sections.h"
#include "sim/cli/search_flags.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

/// One value, as JSON has it and as the table shows it.
struct Cell {
  std::string_view key;
  std::string_view heading;
  Node value;
  std::string text;
};
using Rows = std::vector<std::vector<Cell>>;

Cell text_cell(std::string_view key, std::string_view text) {
  return {key, key, Node::text(text), std::string(text)};
}
Cell count_cell(std::string_view key, std::string_view heading, std::int64_t count) {
  return {key, heading, Node::integer(count), count == 0 ? "" : std::to_string(count)};
}
template <class Unit>
Cell rate_cell(std::string_view key, std::string_view heading, Rate<Unit> rate, double unit) {
  return {key, heading, Node::real(rate.per_second),
          rate.per_second == 0 ? "" : fmt::format("{:g}", rate.per_second / unit)};
}

Rows device_rows() {
  Rows rows;
  for (const auto& [device, network, domain] : device_presets()) {
    rows.push_back(
        {text_cell("name", device.preset),
         text_cell("family", device.family),
         {"memory_bytes", ">memory", Node::integer(device.memory.count()), rounded_text(device.memory)},
         rate_cell("bf16_flops_per_s", ">bf16 TFLOP/s", device.bf16_flops, 1e12),
         rate_cell("fp8_flops_per_s", ">fp8", device.fp8_flops, 1e12),
         rate_cell("memory_bytes_per_s", ">memory GB/s", device.memory_bandwidth, 1e9),
         rate_cell("scale_up_bytes_per_s", ">scale-up", device.scale_up_bandwidth, 1e9),
         rate_cell("network_bytes_per_s", ">network", network, 1e9),
         rate_cell("host_bytes_per_s", ">host", device.host_bandwidth, 1e9)});
  }
  return rows;
}

Rows model_rows() {
  Rows rows;
  for (const auto& [shape, hub_name] : model_presets()) {
    const std::int64_t parameters = count_parameters(shape);
    rows.push_back({text_cell("name", shape.name),
                    {"parameters", ">parameters", Node::integer(parameters),
                     rounded_count(static_cast<double>(parameters))},
                    count_cell("layers", ">layers", shape.layers),
                    count_cell("hidden", ">hidden", shape.hidden),
                    count_cell("heads", ">heads", shape.heads),
                    count_cell("kv_heads", ">KV heads", shape.kv_heads),
                    count_cell("experts", ">experts", shape.experts),
                    text_cell("hub_name", hub_name)});
  }
  return rows;
}

Rows algorithm_rows() {
  Rows rows;
  for (const Algorithm& algorithm : algorithms()) {
    Node stages = Node::list();
    std::vector<std::string> texts;
    for (const std::vector<AlgorithmRpc>& stage : algorithm.stages) {
      Node& names = stages.items.emplace_back(Node::list());
      std::vector<std::string> words;
      for (const AlgorithmRpc& rpc : stage) {
        names.items.push_back(Node::text(rpc.name));
        words.push_back(rpc.optional ? fmt::format("[{}]", rpc.name) : std::string(rpc.name));
      }
      texts.push_back(fmt::format("{}", fmt::join(words, ", ")));
    }
    rows.push_back({text_cell("name", algorithm.name),
                    {"stages", "RPCs; those in brackets only if `models` has their role", std::move(stages),
                     fmt::format("{}", fmt::join(texts, " -> "))}});
  }
  return rows;
}

Rows strategy_rows(const Arguments& arguments) {
  const search::Strategies strategies = load_strategies(arguments);
  Rows rows;
  for (const search::Strategy& strategy : strategies.all())
    rows.push_back({text_cell("name", strategy.name), text_cell("summary", strategy.summary)});
  return rows;
}

Rows key_rows() {
  Rows rows;
  for (const KeySection& section : all_key_sections()) {
    for (const KeyInfo& key : section.keys) {
      rows.push_back({text_cell("section", section.path), text_cell("name", key.name),
                      text_cell("default", key.fallback), text_cell("meaning", key.help)});
    }
  }
  return rows;
}

Rows constant_rows() {
  Rows rows;
  for (const ConstantDefinition& definition : constant_definitions()) {
    for (const auto& [owner, values] : built_in_constant_values()) {
      const auto value = values.find(definition.name);
      if (value == values.end()) continue;
      rows.push_back({text_cell("name", definition.name), text_cell("owner", owner),
                      text_cell("value", definition.format(value->second)),
                      text_cell("low", definition.format(definition.low)),
                      text_cell("high", definition.format(definition.high)),
                      text_cell("meaning", definition.meaning)});
    }
  }
  return rows;
}

void print_rows(const Rows& rows, const Console& console) {
  std::vector<std::string> headings;
  for (const Cell& cell : rows.front()) headings.emplace_back(cell.heading);
  TextTable table(headings);
  for (const std::vector<Cell>& row : rows) {
    std::vector<std::string> texts;
    texts.reserve(row.size());
    for (const Cell& cell : row) texts.push_back(cell.text);
    table.add(std::move(texts));
  }
  table.print(console);
}

Node rows_json(const Rows& rows) {
  Node list = Node::list();
  for (const std::vector<Cell>& row : rows) {
    Node& item = list.items.emplace_back(Node::map());
    for (const Cell& cell : row) item.set(cell.key, cell.value);
  }
  return list;
}

ExitCode list(const Arguments& arguments, const Console& console) {
  const std::vector<std::pair<std::string, std::function<Rows()>>> topics{
      {"devices", device_rows},
      {"models", model_rows},
      {"algorithms", algorithm_rows},
      {"strategies", [&] { return strategy_rows(arguments); }},
      {"keys", key_rows},
      {"constants", constant_rows}};
  const std::string wanted = lower_case(arguments.operands.front());
  if (arguments.has("plugin") && wanted != "strategies") throw BadValue("--plugin goes only with strategies");
  std::vector<std::string> names;
  for (const auto& [name, make_rows] : topics) {
    names.push_back(name);
    if (name != wanted) continue;
    if (arguments.has("json")) {
      console.write(to_json(rows_json(make_rows())));
    } else {
      print_rows(make_rows(), console);
    }
    return ExitCode::done;
  }
  throw BadValue("cannot list {}; {}", in_quotes(wanted), suggest(wanted, names));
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
