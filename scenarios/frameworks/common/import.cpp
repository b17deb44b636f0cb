#include "scenarios/frameworks/common/import.h"

#include "scenarios/frameworks/common/other_schemas.h"
#include "scenarios/frameworks/framework.h"
#include "sim/base/text.h"

namespace sim {

bool describes_the_machine(std::string_view name) {
  return name == "HOME" || name == "USER" || name == "PWD" || name == "DEVICE";
}

std::vector<std::string> check_variables_were_used(const std::shared_ptr<const Source>& source,
                                                   const ImportOptions& options) {
  std::vector<std::string> warnings;
  for (const auto& [name, value] : options.environment) {
    if (options.consulted->variables.contains(name)) continue;
    std::string message =
        fmt::format("--env {} has no effect: nothing here uses that variable", printable(name));
    if (!describes_the_machine(name)) throw InvalidInput({source}, "", message);
    warnings.push_back(std::move(message));
  }
  return warnings;
}

const Framework& recognise_framework(const std::shared_ptr<const Source>& source) {
  std::map<Likeness, std::vector<std::string>> names;
  for (const Framework* framework : frameworks()) {
    if (framework->importer) names[framework->importer->recognise(source)].emplace_back(framework->name);
  }
  const auto& [likeness, likeliest] = *names.rbegin();
  if (likeness != Likeness::strong) refuse_other_schema(source);
  if (likeness == Likeness::none)
    throw InvalidInput({source}, "",
                       fmt::format("this does not look like a launch file or a log of {}; if it is one, use "
                                   "`sim import FRAMEWORK FILE`",
                                   one_of(likeliest)));
  if (likeliest.size() > 1)
    throw InvalidInput(
        {source}, "",
        fmt::format("this may be of {}; say which with `sim import FRAMEWORK FILE`", one_of(likeliest)));
  return find_framework(likeliest.front());
}

}  // namespace sim
