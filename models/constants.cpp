#include "models/constants.h"

#include <algorithm>

#include "sim/base/csv.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::string_view kValueTable =
#include "models/data/constant_values.csv.inc"
    ;

double parse_in_unit(std::string_view text, ConstantUnit unit) {
  if (unit == ConstantUnit::time) return Seconds(parse_duration(text)).count();
  return unit == ConstantUnit::size ? parse_bytes(text).real() : parse_number(text);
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

double ConstantDefinition::value_in(const Constants& constants) const {
  return std::visit([&](auto field) { return static_cast<double>(constants.*field); }, member);
}

void ConstantDefinition::set_in(Constants& constants, double value) const {
  if (const auto* number = std::get_if<double Constants::*>(&member)) {
    constants.** number = value;
  } else {
    constants.*std::get<bool Constants::*>(member) = value > 0;
  }
}

double ConstantDefinition::parse(std::string_view text) const {
  const double value = parse_in_unit(text, unit);
  if (value < low || value > high) {
    throw BadValue("{} is outside the physical range of {}, {} to {}", in_quotes(text), name, format(low),
                   format(high));
  }
  return value;
}

std::string ConstantDefinition::format(double value) const {
  if (unit == ConstantUnit::time) return exact_text(to_duration(Seconds(value)));
  return unit == ConstantUnit::size ? exact_text(Bytes::nearest(value)) : fmt::format("{}", value);
}

const std::vector<ConstantDefinition>& constant_definitions() {
  static const std::vector<ConstantDefinition> definitions{
#define SIM_CONSTANT(name, scope, unit, low, high, meaning) \
  {#name,                                                   \
   ConstantScope::scope,                                    \
   ConstantUnit::unit,                                      \
   parse_in_unit(low, ConstantUnit::unit),                  \
   parse_in_unit(high, ConstantUnit::unit),                 \
   meaning,                                                 \
   &Constants::name},
#define SIM_SWITCH(name, scope, meaning) SIM_CONSTANT(name, scope, number, "0", "1", meaning)
#include "models/constants.def"
#undef SIM_CONSTANT
#undef SIM_SWITCH
  };
  return definitions;
}

const ConstantDefinition& find_constant(std::string_view name) {
  for (const ConstantDefinition& definition : constant_definitions()) {
    if (definition.name == name) return definition;
  }
  throw BadValue("unknown constant {}; see `sim list constants`", in_quotes(name));
}

std::vector<std::string> owners_of(ConstantScope scope, std::span<const std::string> frameworks) {
  std::vector<std::string> owners{std::string(name_of(scope))};
  const auto add = [&](std::string_view owner) {
    if (std::count(owners.begin(), owners.end(), owner) == 0) owners.emplace_back(owner);
  };
  if (scope == ConstantScope::device) {
    for (const DevicePreset& preset : device_presets()) add(preset.device.family);
  } else if (scope == ConstantScope::framework) {
    for (const std::string_view framework : frameworks) add(framework);
  } else {
    for (const std::string_view backend : names_of(Backend{})) {
      const bool engine = is_engine(parse_enum<Backend>(backend));
      if (engine && scope == ConstantScope::trainer) continue;
      add(engine ? "engine" : "trainer");
      add(backend);
      for (const std::string_view edition : names_of(Edition{})) {
        if (edition.starts_with(backend)) add(edition);
      }
    }
  }
  return owners;
}

std::vector<std::string> owners_in_use(const Device& device, Backend backend, std::string_view framework,
                                       std::optional<Edition> edition) {
  return {device.family,
          "device",
          std::string(edition ? name_of(*edition) : ""),
          std::string(name_of(backend)),
          is_engine(backend) ? "engine" : "trainer",
          "backend",
          std::string(framework),
          "framework"};
}

ConstantValues read_constant_values(std::string_view csv) {
  ConstantValues values;
  for (const TableRow& row : read_table(csv)) {
    if (!row.contains("owner") || !row.contains("name") || !row.contains("value")) {
      throw BadValue("a table of constants needs the columns owner, name and value");
    }
    const std::string& name = row.at("name");
    values[row.at("owner")][name] = find_constant(name).parse(row.at("value"));
  }
  return values;
}

void check_owners(const ConstantValues& values, std::span<const std::string> frameworks) {
  for (const auto& [owner, owned] : values) {
    for (const auto& [name, value] : owned) {
      const std::vector<std::string> owners = owners_of(find_constant(name).scope, frameworks);
      if (std::count(owners.begin(), owners.end(), owner) == 0)
        throw BadValue("{} cannot own {}; use {}", in_quotes(owner), name, one_of(owners));
    }
  }
}

const ConstantValues& built_in_constant_values() {
  static const ConstantValues values = read_constant_values(kValueTable);
  return values;
}

Constants resolve_constants(const Device& device, Backend backend, std::string_view framework,
                            const ConstantValues& overrides, std::optional<Edition> edition) {
  const std::vector<std::string> owners = owners_in_use(device, backend, framework, edition);
  Constants constants;
  for (const ConstantDefinition& definition : constant_definitions()) {
    if (definition.scope == ConstantScope::trainer && is_engine(backend)) continue;
    std::optional<double> value = first_value(overrides, owners, definition.name);
    if (!value) value = first_value(built_in_constant_values(), owners, definition.name);
    if (!value) throw std::logic_error("no value for the constant " + definition.name);
    definition.set_in(constants, *value);
  }
  return constants;
}

}  // namespace sim
