#include "models/constants.h"

#include <algorithm>

#include "sim/base/quantity_text.h"
#include "sim/base/table.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::string_view kDefinitionTable =
#include "models/data/constants.csv.inc"
    ;
constexpr std::string_view kValueTable =
#include "models/data/constant_values.csv.inc"
    ;

std::map<std::string_view, double Constants::*> members_by_name() {
  return {
      {"matmul_efficiency", &Constants::matmul_efficiency},
      {"fp8_efficiency", &Constants::fp8_efficiency},
      {"attention_efficiency", &Constants::attention_efficiency},
      {"flash2_ceiling", &Constants::flash2_ceiling},
      {"memory_efficiency", &Constants::memory_efficiency},
      {"kernel_latency", &Constants::kernel_latency},
      {"matmul_tail", &Constants::matmul_tail},
      {"ridge_penalty", &Constants::ridge_penalty},
      {"attention_ramp", &Constants::attention_ramp},
      {"scale_up_efficiency", &Constants::scale_up_efficiency},
      {"scale_up_latency", &Constants::scale_up_latency},
      {"network_efficiency", &Constants::network_efficiency},
      {"network_latency", &Constants::network_latency},
      {"all_reduce_passes", &Constants::all_reduce_passes},
      {"host_slowdown", &Constants::host_slowdown},
      {"host_optimizer_time", &Constants::host_optimizer_time},
      {"attention_speed", &Constants::attention_speed},
      {"elementwise_passes", &Constants::elementwise_passes},
      {"launch_overhead", &Constants::launch_overhead},
      {"collective_launch_overhead", &Constants::collective_launch_overhead},
      {"expert_speed", &Constants::expert_speed},
      {"expert_imbalance", &Constants::expert_imbalance},
      {"runtime_memory", &Constants::runtime_memory},
      {"backward_slowdown", &Constants::backward_slowdown},
      {"overlap_efficiency", &Constants::overlap_efficiency},
      {"gradient_overlap", &Constants::gradient_overlap},
      {"allocator_share", &Constants::allocator_share},
      {"allocator_floor", &Constants::allocator_floor},
      {"cache_read_efficiency", &Constants::cache_read_efficiency},
      {"step_overhead", &Constants::step_overhead},
      {"sequence_overhead", &Constants::sequence_overhead},
      {"context_overhead", &Constants::context_overhead},
      {"reserves_whole_response", &Constants::reserves_whole_response},
      {"call_overhead", &Constants::call_overhead},
      {"generate_overhead", &Constants::generate_overhead},
      {"batch_token_overhead", &Constants::batch_token_overhead},
      {"micro_batch_overhead", &Constants::micro_batch_overhead},
      {"launch_slowdown", &Constants::launch_slowdown},
      {"sampling_overhead", &Constants::sampling_overhead},
      {"tensor_overlap", &Constants::tensor_overlap},
      {"dispatches_by_domain", &Constants::dispatches_by_domain},
      {"unfused_layers", &Constants::unfused_layers},
      {"fsdp_uses_flash2", &Constants::fsdp_uses_flash2},
      {"megatron_uses_flash2", &Constants::megatron_uses_flash2},
      {"logits_copies", &Constants::logits_copies},
      {"offload_efficiency", &Constants::offload_efficiency},
      {"sync_gathers_whole_tensors", &Constants::sync_gathers_whole_tensors},
      {"sync_overhead", &Constants::sync_overhead},
      {"sync_tensor_overhead", &Constants::sync_tensor_overhead},
      {"sync_bucket", &Constants::sync_bucket},
  };
}

double parse_in_unit(std::string_view text, std::string_view unit) {
  if (unit == "time") return Seconds(parse_duration(text)).count();
  return unit == "size" ? parse_bytes(text).real() : parse_number(text);
}

std::optional<double> first_value(const ConstantValues& values, std::span<const std::string> owners,
                                  const std::string& name) {
  for (const std::string& owner : owners) {
    const auto owned = values.find(owner);
    if (owned == values.end()) continue;
    if (const auto value = owned->second.find(name); value != owned->second.end()) return value->second;
  }
  return std::nullopt;
}

}  // namespace

double ConstantDefinition::parse(std::string_view text) const {
  const double value = parse_in_unit(text, unit);
  if (value < low || value > high) {
    throw BadValue("{} is outside the physical range of {}, {} to {}", in_quotes(text), name, format(low),
                   format(high));
  }
  return value;
}

std::string ConstantDefinition::format(double value) const {
  if (unit == "time") return exact_text(to_duration(Seconds(value)));
  return unit == "size" ? exact_text(Bytes::nearest(value)) : fmt::format("{}", value);
}

const std::vector<ConstantDefinition>& constant_definitions() {
  static const std::vector<ConstantDefinition> definitions = [] {
    const auto members = members_by_name();
    std::vector<ConstantDefinition> all;
    for (const TableRow& row : read_table(kDefinitionTable)) {
      const std::string& unit = row.at("unit");
      all.push_back({row.at("name"), row.at("scope"), unit, parse_in_unit(row.at("low"), unit),
                     parse_in_unit(row.at("high"), unit), row.at("meaning"), members.at(row.at("name"))});
    }
    return all;
  }();
  return definitions;
}

const ConstantDefinition& find_constant(std::string_view name) {
  for (const ConstantDefinition& definition : constant_definitions()) {
    if (definition.name == name) return definition;
  }
  throw BadValue("unknown constant {}; see `sim list constants`", in_quotes(name));
}

std::vector<std::string> owners_of(std::string_view scope) {
  std::vector<std::string> owners{std::string(scope)};
  const auto add = [&](std::string_view owner) {
    if (std::count(owners.begin(), owners.end(), owner) == 0) owners.emplace_back(owner);
  };
  if (scope == "device") {
    for (const DevicePreset& preset : device_presets()) add(preset.device.family);
  } else if (scope == "framework") {
    for (const std::string_view framework : names_of(Framework{})) add(framework);
  } else {
    for (const std::string_view backend : names_of(Backend{})) {
      const bool engine = is_engine(parse_enum<Backend>(backend));
      if (engine && scope == "trainer") continue;
      add(engine ? "engine" : "trainer");
      add(backend);
    }
  }
  return owners;
}

std::vector<std::string> owners_in_use(const Device& device, Backend backend, Framework framework) {
  return {device.family,
          "device",
          std::string(name_of(backend)),
          is_engine(backend) ? "engine" : "trainer",
          "backend",
          std::string(name_of(framework)),
          "framework"};
}

ConstantValues read_constant_values(std::string_view csv) {
  ConstantValues values;
  for (const TableRow& row : read_table(csv)) {
    if (!row.contains("owner") || !row.contains("name") || !row.contains("value")) {
      throw BadValue("a table of constants needs the columns owner, name and value");
    }
    const std::string& name = row.at("name");
    const ConstantDefinition& definition = find_constant(name);
    const std::vector<std::string> owners = owners_of(definition.scope);
    if (std::count(owners.begin(), owners.end(), row.at("owner")) == 0) {
      throw BadValue("{} cannot own {}; use {}", in_quotes(row.at("owner")), name, one_of(owners));
    }
    values[row.at("owner")][name] = definition.parse(row.at("value"));
  }
  return values;
}

const ConstantValues& built_in_constant_values() {
  static const ConstantValues values = read_constant_values(kValueTable);
  return values;
}

Constants resolve_constants(const Device& device, Backend backend, Framework framework,
                            const ConstantValues& overrides) {
  const std::vector<std::string> owners = owners_in_use(device, backend, framework);
  Constants constants;
  for (const ConstantDefinition& definition : constant_definitions()) {
    if (definition.scope == "trainer" && is_engine(backend)) continue;
    std::optional<double> value = first_value(overrides, owners, definition.name);
    if (!value) value = first_value(built_in_constant_values(), owners, definition.name);
    if (!value) throw std::logic_error("no value for the constant " + definition.name);
    constants.*definition.member = *value;
  }
  return constants;
}

}  // namespace sim
