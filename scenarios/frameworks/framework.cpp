#include "scenarios/frameworks/framework.h"

#include "sim/base/text.h"

namespace sim {
namespace {

template <class Part>
const Part& required_part(const Framework& framework, std::optional<Part> Framework::*part,
                          std::string_view noun) {
  if (!(framework.*part))
    throw BadValue("there is no {} for {}; use {}", noun, in_quotes(framework.name),
                   one_of(frameworks_with(part)));
  return *(framework.*part);
}

}  // namespace

bool Framework::is_bare() const { return this == kBareBackends; }

std::span<const Framework* const> frameworks() {
#define SIM_ADDRESS_OF_FRAMEWORK(folder) &folder::kDescription,
  static constexpr std::array kAll{SIM_FRAMEWORKS(SIM_ADDRESS_OF_FRAMEWORK)};
#undef SIM_ADDRESS_OF_FRAMEWORK
  return kAll;
}

std::vector<std::string> framework_names() {
  std::vector<std::string> names;
  for (const Framework* framework : frameworks()) names.emplace_back(framework->name);
  return names;
}

const Framework& find_framework(std::string_view name, const std::vector<std::string>& choices) {
  const std::string wanted = lower_case(trim(name));
  for (const Framework* framework : frameworks()) {
    if (framework->name == wanted) return *framework;
  }
  throw BadValue("unknown value {}; {}", in_quotes(name), suggest(wanted, choices));
}

const Importer& importer_of(const Framework& framework) {
  return required_part(framework, &Framework::importer, "importer");
}

const Exporter& exporter_of(const Framework& framework) {
  return required_part(framework, &Framework::exporter, "exporter");
}

}  // namespace sim
