#include <set>

#include "scenarios/format/sections.h"

namespace sim {
namespace {

std::vector<std::string> constants_owned_by(const std::string& owner) {
  std::vector<std::string> names;
  for (const ConstantDefinition& definition : constant_definitions()) {
    const std::vector<std::string> owners = owners_of(definition.scope, framework_names());
    if (std::count(owners.begin(), owners.end(), owner) > 0) names.push_back(definition.name);
  }
  return names;
}

std::vector<std::string> all_owners() {
  std::set<std::string> owners;
  for (const ConstantDefinition& definition : constant_definitions()) {
    for (std::string& owner : owners_of(definition.scope, framework_names())) owners.insert(std::move(owner));
  }
  return {owners.begin(), owners.end()};
}

/// A constant of the first release, part of whose job has passed to another.
struct Narrowed {
  std::string_view name;
  std::string_view successor;
  std::string_view warning;
};

constexpr auto kNarrowed = std::to_array<Narrowed>({
    {"runtime_memory", "context_memory",
     "context_memory, communicator_memory and graph_memory come on top of this; set them to 0 if it is the "
     "whole"},
    {"expert_imbalance", "router_skew",
     "in a framework's trainer, router_skew comes on top of this; set that to 0 if this is the whole"},
    {"expert_speed", "fused_expert_speed",
     "in an engine, this is relative to fused_expert_speed or fused_fp8_expert_speed, not to a dense matmul"},
    {"offload_efficiency", "sleep_efficiency",
     "this is for trainers; an engine's weights move at sleep_efficiency"},
});

/// A scenario that also names the successor knows of it.
void warn_of_narrowed_constants(const Field& field, const ConstantValues& values) {
  for (const Narrowed& constant : kNarrowed) {
    const auto names_successor = [&](const auto& owned) {
      return owned.second.contains(std::string(constant.successor));
    };
    if (std::any_of(values.begin(), values.end(), names_successor)) continue;
    for (const auto& [owner, owned] : values) {
      if (owned.contains(std::string(constant.name)))
        field.at({owner, constant.name}).warn(std::string(constant.warning));
    }
  }
}

}  // namespace

ConstantValues read_calibration(const Field& field) {
  ConstantValues values;
  for (const Field& owner : field.entries()) {
    const std::vector<std::string> names = constants_owned_by(owner.key());
    if (names.empty()) {
      owner.unknown_key(all_owners());
      continue;
    }
    owner.attempt([&] {
      for (const Field& constant : owner.entries()) {
        if (std::count(names.begin(), names.end(), constant.key()) == 0) {
          constant.unknown_key(names);
          continue;
        }
        constant.attempt([&] {
          values[owner.key()][constant.key()] = find_constant(constant.key()).parse(constant.text());
        });
      }
    });
  }
  warn_of_narrowed_constants(field, values);
  return values;
}

Node write_calibration(const ConstantValues& values) {
  Node all = Node::map();
  for (const auto& [owner, owned] : values) {
    Node& node = all.set(owner, Node::map());
    for (const auto& [name, value] : owned) {
      const ConstantDefinition& definition = find_constant(name);
      node.set(name, definition.unit == ConstantUnit::number ? Node::real(value)
                                                             : Node::text(definition.format(value)));
    }
  }
  return all;
}

}  // namespace sim
