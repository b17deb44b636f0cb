#include "sim/api/import.h"

#include "scenarios/frameworks/framework.h"
#include "sim/cli/options.h"

namespace sim::cli {
namespace {

/// Says whether the first operand is meant as a framework, and not as the file.
bool begins_with_framework(const std::vector<std::string>& operands) {
  const bool is_known = std::ranges::count(framework_names(), lower_case(trim(operands.front()))) > 0;
  std::error_code missing;
  return is_known || (operands.size() > 1 && operands.front() != "-" &&
                      !std::filesystem::exists(operands.front(), missing) &&
                      operands.front().find_first_of("./") == std::string::npos);
}

/// A framework's release flag also says that the file is that framework's.
void choose_release(const Arguments& arguments, api::ImportJobOptions& options) {
  for (const Framework* framework : frameworks()) {
    if (!framework->importer || !framework->importer->release_flag) continue;
    const ReleaseFlag& flag = *framework->importer->release_flag;
    if (!arguments.has(flag.name)) continue;
    options.release = parse_flag(arguments, flag.name, flag.parse);
    if (options.framework.empty()) options.framework = framework->name;
    if (options.framework != framework->name)
      throw BadValue("--{} goes only with {}", flag.name, framework->name);
  }
}

ExitCode import(const Arguments& arguments, const Console& console) {
  std::span<const std::string> operands = arguments.operands;
  std::string framework;
  if (begins_with_framework(arguments.operands)) {
    framework = find_framework(operands.front(), frameworks_with(&Framework::importer)).name;
    operands = operands.subspan(1);
    if (operands.empty()) throw BadValue("expected FILE after {0}, as in: sim import {0} run.sh", framework);
  }
  const std::optional<std::string> output = arguments.text("output");
  api::ImportJobOptions options{.framework = framework,
                                .input = input_at(operands.front()),
                                .arguments = {operands.begin() + 1, operands.end()},
                                .environment = environment_of(arguments),
                                .overrides = arguments.all("set"),
                                .output = output};
  choose_release(arguments, options);
  const api::ImportedJob job = api::import_job(options, monitor_on(console));
  if (output) {
    console.note(fmt::format("{}\nScenario: {}", fmt::join(job.comments, "\n"), printable(*output)));
  } else {
    console.write(job.yaml);
  }
  return ExitCode::done;
}

}  // namespace

Command import_command() {
  static const std::string details = fmt::format("FRAMEWORK is {}. Without it, the file tells.",
                                                 one_of(frameworks_with(&Framework::importer)));
  std::vector<Flag> flags{
      kSetFlag,
      {"output", "FILE", "standard output by default"},
      {"env", "NAME=VALUE",
       "a variable of the script, or with dots in NAME one of the framework's keys; repeatable", true}};
  for (const Framework* framework : frameworks()) {
    if (framework->importer && framework->importer->release_flag)
      flags.push_back({framework->importer->release_flag->name, "X.Y",
                       "whose defaults apply; by default the newest that has the file's keys"});
  }
  return {"import",
          "[FRAMEWORK] FILE [ARG]...",
          "a scenario from a launch script, overrides, a config or a log; nothing is executed",
          "sim import run.sh --set cluster.device=h200 --output job.yaml",
          std::move(flags),
          import,
          details};
}

}  // namespace sim::cli
