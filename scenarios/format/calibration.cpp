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
