#include "sim/api/export.h"

#include "scenarios/frameworks/common/export.h"
#include "sim/api/analyze.h"
#include "sim/base/output_file.h"

namespace sim::api {

std::string export_perfetto(const ExportTraceOptions& options) {
  options.trace.protect_from(options.output);
  const AnalyzeResult analysis = analyze({options.trace});
  std::string json = perfetto_json(analysis.trace, analysis.index, analysis.findings);
  if (options.output) write_whole_file(*options.output, json);
  return json;
}

std::vector<CsvFile> export_csv(const ExportTraceOptions& options) {
  options.trace.protect_from(options.output);
  const AnalyzeResult analysis = analyze({options.trace});
  std::vector<CsvFile> tables = csv_tables(analysis.trace, analysis.index, analysis.findings);
  if (!options.output) return tables;
  const std::filesystem::path& folder = *options.output;
  std::error_code error;
  if (std::filesystem::create_directory(folder, error); error) throw WriteError(folder, error.message());
  // A refusal half-way would leave the tables of two traces side by side.
  for (const CsvFile& table : tables) {
    options.trace.protect_from(folder / table.name);
    check_writable(folder / table.name);
  }
  for (const CsvFile& table : tables) write_whole_file(folder / table.name, table.text);
  return tables;
}

std::string export_plan(const ExportPlanOptions& options, const Monitor& monitor) {
  const Framework& target = find_framework(options.framework, frameworks_with(&Framework::exporter));
  if (!options.against && !options.environment.empty())
    throw BadOption("environment",
                    "it gives the variables of a launch file, and there is none to export against");
  if (options.against && options.against->is_standard_input() && options.scenario.input.is_standard_input())
    throw BadValue("the scenario and the launch file cannot both come from standard input");
  const ScenarioFile file = load_scenario(options.scenario, monitor, options.output);
  if (options.against) options.against->protect_from(options.output);
  const ImportOptions given{.environment = options.environment};
  Launch launch = options.against
                      ? export_overrides(file, target, options.against->read_console_text(), given)
                      : export_launch(file, target);
  for (const std::filesystem::path& path : given.consulted->files.paths())
    Input::file(path).protect_from(options.output);
  for (const std::string& warning : launch.warnings) monitor.warn(warning);
  if (options.output) write_whole_file(*options.output, launch.script);
  return std::move(launch.script);
}

}  // namespace sim::api
