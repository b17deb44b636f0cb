#include "sim/api/import.h"

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/framework.h"
#include "scenarios/writer.h"
#include "sim/base/output_file.h"

namespace sim::api {
namespace {

/// A layout that is illegal is still written, so that it can be mended or searched.
void check_imported(const std::string& text, const std::string& name, const Monitor& monitor) {
  try {
    monitor.warn(read_scenario(parse_yaml(decode_source(name, text))).warnings);
  } catch (const InvalidInput& error) {
    const auto is_about_a_layout = [](const Diagnostic& one) {
      return one.path.starts_with("placement.") && one.message.find("unknown key") == std::string::npos;
    };
    if (!std::all_of(error.errors().begin(), error.errors().end(), is_about_a_layout)) throw;
    if (monitor.on_warning) {
      monitor.on_warning(fmt::format(
          "warning: the job's layout is illegal, and `sim run` will refuse it:\n{}", error.what()));
    }
  }
}

/// A --set of `caveats` takes their place.
void add_caveats(Imported& imported) {
  if (imported.caveats.empty() || imported.document.find("caveats") != nullptr) return;
  Node& list = imported.document.set("caveats", Node::list());
  for (const std::string& caveat : imported.caveats) list.items.push_back(Node::text(caveat));
}

}  // namespace

ImportedJob import_job(const ImportJobOptions& options, const Monitor& monitor) {
  const OutputPath& output = options.output;
  options.input.protect_from(output);
  for (const std::string& argument : options.arguments) {
    Input::file(argument).protect_from(output);
    decode_source("an argument", argument);  // It throws unless the argument is text.
  }
  const Framework* named = options.framework.empty()
                               ? nullptr
                               : &find_framework(options.framework, frameworks_with(&Framework::importer));
  if (named != nullptr) importer_of(*named);  // It throws if there is none, whatever the file is.
  const auto source = options.input.read_console_text();
  const Framework& origin = named != nullptr ? *named : recognise_framework(source);
  const Importer& importer = importer_of(origin);
  const bool is_recognised = named == nullptr || check_is_of(origin, source);
  if (options.release && !importer.release_flag)
    throw BadOption("release", fmt::format("the importer of {} has no choice of release", origin.name));
  const ImportOptions given{.environment = options.environment,
                            .overrides = options.overrides,
                            .arguments = options.arguments,
                            .release = options.release};
  Imported imported = importer.import_job(source, given);
  for (const std::string& warning : check_variables_were_used(source, given)) monitor.warn(warning);
  std::vector<std::filesystem::path> files = given.consulted->files.paths();
  for (const std::filesystem::path& path : files) Input::file(path).protect_from(output);
  if (!is_recognised)
    monitor.warn(
        fmt::format("nothing in this file shows that it is of {}; if it is another program's, its "
                    "settings are lost and defaults stand for them",
                    origin.name));
  for (const std::filesystem::path& path : given.consulted->files.stale_configs())
    imported.caveats.push_back(
        fmt::format("approximated: {} is read as it stands, though the script writes to a file of that name",
                    printable(path.filename().string())));
  add_caveats(imported);

  std::string yaml = fmt::format("# Imported from {}.\n",
                                 printable(std::filesystem::path(source->name).filename().string()));
  for (const std::string& line : imported.comments) yaml += fmt::format("# {}\n", line);
  yaml += to_yaml(as_written(imported.document));
  protect_files_named_in(imported.document, output);
  check_imported(yaml, output ? output->string() : "the imported scenario", monitor);
  if (output) write_whole_file(*output, yaml);
  return {std::move(yaml), imported.comments, std::move(files)};
}

}  // namespace sim::api
