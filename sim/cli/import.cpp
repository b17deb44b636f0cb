#include "scenarios/frameworks/common/console_text.h"
#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/framework.h"
#include "scenarios/writer.h"
#include "sim/base/document/source.h"
#include "sim/cli/files.h"

namespace sim::cli {
namespace {

/// The value of the framework's release flag. Throws BadValue if another framework's is given.
std::optional<Release> chosen_release(const Framework& origin, const Arguments& arguments) {
  std::optional<Release> release;
  for (const Framework* framework : frameworks()) {
    if (!framework->importer || !framework->importer->release_flag) continue;
    const ReleaseFlag& flag = *framework->importer->release_flag;
    if (!arguments.has(flag.name)) continue;
    release = parse_flag(arguments, flag.name, flag.parse);
    if (framework != &origin) throw BadValue("--{} goes only with {}", flag.name, framework->name);
  }
  return release;
}

ImportOptions import_options(const Framework& origin, const Arguments& arguments) {
  ImportOptions options{.overrides = arguments.all("set"),
                        .arguments = std::span(arguments.operands).subspan(2),
                        .release = chosen_release(origin, arguments)};
  for (const std::string& argument : options.arguments) decode_source("an argument", argument);
  for (const std::string& written : arguments.all("env")) {
    const std::string assignment = decode_source("--env", written)->text;
    const std::size_t equals = assignment.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw BadValue("--env: expected NAME=VALUE, not {}", in_quotes(assignment));
    options.environment[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return options;
}

/// A layout that is illegal is still written, so that it can be mended or searched.
void check_imported(const std::string& text, const std::string& name, const Console& console) {
  try {
    for (const Diagnostic& warning : read_scenario(parse_yaml(decode_source(name, text))).warnings)
      console.note(warning.render());
  } catch (const InvalidInput& error) {
    const auto is_about_a_layout = [](const Diagnostic& one) {
      return one.path.starts_with("placement.") && one.message.find("unknown key") == std::string::npos;
    };
    if (!std::all_of(error.errors().begin(), error.errors().end(), is_about_a_layout)) throw;
    console.note(
        fmt::format("warning: the job's layout is illegal, and `sim run` will refuse it:\n{}", error.what()));
  }
}

ExitCode import(const Arguments& arguments, const Console& console) {
  const Framework& origin = find_framework(arguments.operands.front(), frameworks_with(&Framework::importer));
  const Importer& importer = importer_of(origin);
  const std::string& path = arguments.operands[1];
  const std::optional<std::string> output = output_path(arguments);
  const ImportOptions options = import_options(origin, arguments);
  const auto source = read_console_text(path);
  const Imported imported = importer.import_job(source, options);

  std::string text = fmt::format("# Imported from {}.\n",
                                 printable(std::filesystem::path(source->name).filename().string()));
  for (const std::string& line : imported.comments) text += fmt::format("# {}\n", line);
  text += to_yaml(as_written(imported.document));
  refuse_overwriting_files_of(imported.document, arguments);
  check_imported(text, output.value_or("the imported scenario"), console);
  write_or_print(output, text, console);
  if (output)
    console.note(fmt::format("{}", fmt::join(imported.comments, "\n")) +
                 fmt::format("\nScenario: {}", printable(*output)));
  return ExitCode::done;
}

}  // namespace

Command import_command() {
  static const std::string operands =
      fmt::format("{} FILE [ARG]...", fmt::join(frameworks_with(&Framework::importer), "|"));
  std::vector<Flag> flags{
      kSetFlag,
      {"output", "FILE", "standard output by default"},
      {"env", "NAME=VALUE",
       "a variable of the script, or with dots in NAME one of the framework's keys; repeatable", true}};
  for (const Framework* framework : frameworks()) {
    if (framework->importer && framework->importer->release_flag)
      flags.push_back(
          {framework->importer->release_flag->name, "X.Y", "whose defaults apply; the newest by default"});
  }
  return {"import",
          operands,
          "a scenario from a launch script, overrides, a config or a log; nothing is executed",
          "sim import verl run.sh --set cluster.device=h200 --output job.yaml",
          std::move(flags),
          import};
}

}  // namespace sim::cli
