#include "scenarios/frameworks/common/export.h"

#include <variant>

#include "analysis/exports.h"
#include "sim/base/output_file.h"
#include "sim/cli/files.h"
#include "sim/cli/traces.h"

namespace sim::cli {
namespace {

enum class TraceForm : std::uint8_t { perfetto, csv };
constexpr auto names_of(TraceForm /*tag*/) { return std::to_array<std::string_view>({"perfetto", "csv"}); }

/// A trace is exported in a form, and a plan to a framework.
using Target = std::variant<TraceForm, const Framework*>;

std::vector<std::string> target_names() {
  std::vector<std::string> names = all_names<TraceForm>();
  for (std::string& name : frameworks_with(&Framework::exporter)) names.push_back(std::move(name));
  return names;
}

Target parse_target(std::string_view text) {
  const auto forms = names_of(TraceForm{});
  if (std::count(forms.begin(), forms.end(), lower_case(trim(text))) > 0) return parse_enum<TraceForm>(text);
  const Framework& framework = find_framework(text, target_names());
  exporter_of(framework);  // It throws before any file is read.
  return &framework;
}

void export_to(TraceForm form, const Arguments& arguments, const Console& console) {
  if (arguments.has("set"))
    throw BadValue("--set changes a scenario, and --to {} reads a trace", name_of(form));
  const std::string& path = arguments.operands.front();
  const std::optional<std::string> output = output_path(arguments);
  const Trace trace = OpenTrace(path, read_bytes(path)).trace;
  const TraceIndex index(trace);
  const Findings findings = analyze_trace(trace, index);
  if (form == TraceForm::perfetto) {
    write_or_print(output, perfetto_json(trace, index, findings), console);
    return;
  }
  const std::filesystem::path folder = output.value_or(stem_of(path) + "-csv");
  std::error_code error;
  if (std::filesystem::create_directory(folder, error); error) throw WriteError(folder, error.message());
  for (const CsvFile& file : csv_tables(trace, index, findings)) {
    refuse_overwriting_input(arguments, folder / file.name);
    write_whole_file(folder / file.name, file.text);
  }
  console.note("Tables: " + printable((folder / "").string()));
}

void export_to(const Framework* framework, const Arguments& arguments, const Console& console) {
  const std::optional<std::string> output = output_path(arguments);
  const Launch launch = export_launch(load_scenario(arguments, console), *framework);
  for (const std::string& warning : launch.warnings) console.note("warning: " + printable(warning));
  write_or_print(output, launch.script, console);
}

ExitCode export_file(const Arguments& arguments, const Console& console) {
  const std::optional<Target> target = parse_flag(arguments, "to", parse_target);
  if (!target) throw BadValue("--to is required; use {}", one_of(target_names()));
  std::visit([&](auto chosen) { export_to(chosen, arguments, console); }, *target);
  return ExitCode::done;
}

}  // namespace

Command export_command() {
  static const std::string to_help =
      fmt::format("{} for a trace; {} for a scenario", one_of(all_names<TraceForm>()),
                  one_of(frameworks_with(&Framework::exporter)));
  return {
      "export",
      "FILE",
      "a trace for other tools, or a plan as launch settings",
      "sim export best.yaml --to verl --output launch.sh",
      {{"to", "FORM", to_help},
       kSetFlag,
       {"output", "PATH", "standard output by default; for csv a folder, by default FILE's stem and -csv"}},
      export_file};
}

}  // namespace sim::cli
