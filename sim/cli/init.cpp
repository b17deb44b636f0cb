// What helps to write a scenario: a starter, and a schema for the editor.
#include "scenarios/format/schema.h"
#include "scenarios/starter.h"
#include "sim/cli/files.h"

namespace sim::cli {
namespace {

constexpr Flag kPrintedOutputFlag{"output", "FILE", "standard output by default"};

ExitCode print_starter(const Arguments& arguments, const Console& console) {
  const std::optional<std::string> output = arguments.text("output");
  if (std::error_code ignored; output && std::filesystem::is_regular_file(*output, ignored))
    throw BadValue("{} exists already; choose another name", in_quotes(*output));
  write_or_print(output, starter_scenario(arguments.operands.front()), console);
  return ExitCode::done;
}

ExitCode print_schema(const Arguments& arguments, const Console& console) {
  write_or_print(arguments.text("output"), to_json(scenario_schema()), console);
  return ExitCode::done;
}

}  // namespace

Command init_command() {
  return {"init",
          "ALGORITHM",
          "a commented scenario to start from",
          "sim init grpo --output job.yaml",
          {kPrintedOutputFlag},
          print_starter};
}

Command schema_command() {
  return {"schema",
          "",
          "a JSON Schema of scenarios, for completion in an editor",
          "sim schema --output scenario.schema.json",
          {kPrintedOutputFlag},
          print_schema};
}

}  // namespace sim::cli
