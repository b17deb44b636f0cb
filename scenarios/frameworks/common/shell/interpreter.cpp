#include "scenarios/frameworks/common/shell/interpreter.h"

#include "scenarios/frameworks/common/shell/evaluator.h"
#include "scenarios/frameworks/common/shell/programs.h"

namespace sim::shell {

Evaluator::Evaluator(const std::shared_ptr<const Source>& source, const Environment& environment,
                     NamedFiles& files, const std::set<std::string>& demanded, std::size_t spent)
    : context_(source, environment), files_(context_, files), flow_(context_) {
  context_.spent = spent;
  context_.substitute = [this](const Part& part) { return substitute(part); };
  auto& variables = context_.state.scopes.emplace_back().variables;
  variables["0"].values = {{path_of(*source)}};
  variables["IFS"].values = {{" \t\n"}};
  variables["OPTIND"].values = {{"1"}};
  variables["PWD"] = {.values = {{files_.first_folder()}}, .is_exported = true};
  for (const auto& [name, value] : environment) variables[name] = {.values = {{value}}, .is_exported = true};
  for (const std::string& name : demanded)
    variables[name] = {.values = {{context_.mark("$" + name, name, "the script demands")}},
                       .is_exported = true};
}

ScriptRun Evaluator::run_script(std::string_view text, int first_line,
                                std::span<const std::string> arguments) {
  Variable& positional = context_.slot(kPositional);
  positional.kind = Variable::Kind::list;
  for (const std::string& argument : arguments) positional.values.push_back({argument});
  for (const std::string_view use : {"$@", "${@", "$*", "${*", "$1", "${1", "getopts"})
    run_.takes_arguments |= text.find(use) != std::string_view::npos;
  for (const auto& [name, count] : variables_of_slurm(text)) {
    if (context_.find(name) != nullptr) continue;
    context_.slot(name) = {.values = {{count.empty() ? context_.mark("$" + name, name) : count}},
                           .is_exported = true};
    if (!count.empty() && text.find(name) != std::string_view::npos)
      files_.note(fmt::format("{} is taken to be {}, as an #SBATCH line asks", name, count));
  }
  run_text(text, first_line);
  for (const auto& [name, value] : context_.environment) {
    if (!mentioned_.contains(name)) run_.unused_environment.push_back(name);
  }
  run_.notes = files_.notes();
  run_.unknowns = std::move(context_.unknowns);
  return std::move(run_);
}

ScriptRun interpret(const std::shared_ptr<const Source>& source, std::string_view text, int first_line,
                    const std::map<std::string, std::string>& environment,
                    std::span<const std::string> arguments, NamedFiles& files) {
  // A script that stops for lack of a variable is run with it set, so it is read again that way.
  std::set<std::string> demanded;
  for (std::size_t spent = 0;;) {
    Evaluator evaluator(source, environment, files, demanded, spent);
    ScriptRun run = evaluator.run_script(text, first_line, arguments);
    const std::string& lacking = evaluator.lacking();
    if (lacking.empty() || environment.contains(lacking) || !demanded.insert(lacking).second) return run;
    spent = evaluator.spent();
  }
}

}  // namespace sim::shell
