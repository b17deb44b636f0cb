#include "scenarios/frameworks/common/import.h"

#include "scenarios/frameworks/common/inheritance.h"
#include "scenarios/frameworks/common/other_schemas.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/common/shell/interpreter.h"
#include "scenarios/frameworks/framework.h"
#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim {
namespace {

/// Gives the frameworks that the text is most like, and how like them it is.
std::pair<Likeness, std::vector<std::string>> likeliest_for(const std::shared_ptr<const Source>& source) {
  std::map<Likeness, std::vector<std::string>> names;
  for (const Framework* framework : frameworks()) {
    if (framework->importer) names[framework->importer->recognise(source)].emplace_back(framework->name);
  }
  return *names.rbegin();
}

/// Gives the commands of a script and of those that it calls. A file that is no script has none.
std::shared_ptr<const Source> commands_of(const std::shared_ptr<const Source>& source) {
  if (source->text.size() > NamedFiles::kLargestFile) return nullptr;
  try {
    NamedFiles files;
    const shell::ScriptRun run = shell::interpret(source, source->text, 1, {}, {}, files);
    std::string text;
    for (const shell::Invocation& one : run.invocations)
      text += run.unknowns.as_written(shell::joined(one.arguments)) + '\n';
    return decode_source(source->name, std::move(text));
  } catch (const InvalidInput&) {
    return nullptr;
  }
}

/// Only its parents may tell whose a config is, so what is wrong with them comes first. Throws InvalidInput.
void check_parents(const std::shared_ptr<const Source>& source) {
  if (!source->text.starts_with("defaults:") && source->text.find("\ndefaults:") == std::string::npos) return;
  NamedFiles files;
  compose_hydra_config(source, files);
}

}  // namespace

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

bool check_is_of(const Framework& framework, const std::shared_ptr<const Source>& source) {
  const Likeness likeness = framework.importer->recognise(source);
  refuse_other_schema(source, likeness == Likeness::strong ? Signs::decisive : Signs::all);
  for (const Framework* other : frameworks()) {
    if (likeness == Likeness::none && other->importer &&
        other->importer->recognise(source) == Likeness::strong)
      throw InvalidInput({source}, "",
                         fmt::format("this is a file of {0}, and not of {1}; `sim import {0} FILE` reads it",
                                     other->name, framework.name));
  }
  if (likeness != Likeness::none) return true;
  const auto commands = commands_of(source);
  return commands && framework.importer->recognise(commands) != Likeness::none;
}

const Framework& recognise_framework(const std::shared_ptr<const Source>& source) {
  auto [likeness, likeliest] = likeliest_for(source);
  refuse_other_schema(source, likeness == Likeness::strong ? Signs::decisive : Signs::all);
  if (const auto commands = likeness == Likeness::none ? commands_of(source) : nullptr) {
    std::tie(likeness, likeliest) = likeliest_for(commands);
    if (likeness != Likeness::strong) refuse_other_schema(commands);
  }
  if (likeness == Likeness::none && !is_plainly_a_script(*source)) check_parents(source);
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
