#include "analysis/exports.h"
#include "scenarios/frameworks/launch.h"
#include "sim/base/output_file.h"
#include "sim/cli/files.h"
#include "sim/cli/traces.h"

namespace sim::cli {
namespace {

enum class Target : std::uint8_t { perfetto, csv, verl, areal, realhf };
constexpr auto names_of(Target /*tag*/) {
  return std::to_array<std::string_view>({"perfetto", "csv", "verl", "areal", "realhf"});
}

void export_trace(Target target, const Arguments& arguments, const Console& console) {
  if (arguments.has("set"))
    throw BadValue("--set changes a scenario, and --to {} reads a trace", name_of(target));
  const std::string& path = arguments.operands.front();
  const std::optional<std::string> output = output_path(arguments);
  const Trace trace = OpenTrace(path, read_bytes(path)).trace;
  const TraceIndex index(trace);
  const Findings findings = analyze_trace(trace, index);
  if (target == Target::perfetto) {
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

void export_plan(Target target, const Arguments& arguments, const Console& console) {
  const std::optional<std::string> output = output_path(arguments);
  const Launch launch =
      export_launch(load_scenario(arguments, console), parse_enum<Framework>(name_of(target)));
  for (const std::string& warning : launch.warnings) console.note("warning: " + printable(warning));
  write_or_print(output, launch.script, console);
}

ExitCode export_file(const Arguments& arguments, const Console& console) {
  const std::optional<Target> target = parse_flag(arguments, "to", parse_enum<Target>);
  if (!target) throw BadValue("--to is required; use {}", one_of(all_names<Target>()));
  (*target <= Target::csv ? export_trace : export_plan)(*target, arguments, console);
  return ExitCode::done;
}

}  // namespace

Command export_command() {
  return {
      "export",
      "FILE",
      "a trace for other tools, or a plan as launch settings",
      "sim export best.yaml --to verl --output launch.sh",
      {{"to", "FORM", "perfetto or csv for a trace; verl, areal or realhf for a scenario"},
       kSetFlag,
       {"output", "PATH", "standard output by default; for csv a folder, by default FILE's stem and -csv"}},
      export_file};
}

}  // namespace sim::cli
