// What helps to write a scenario: a starter, and a schema for the editor.
#include "sim/api/init.h"

#include "sim/cli/command.h"

namespace sim::cli {
namespace {

constexpr Flag kPrintedOutputFlag{"output", "FILE", "standard output by default"};

ExitCode print_starter(const Arguments& arguments, const Console& console) {
  const std::string text =
      api::init({.algorithm = arguments.operands.front(), .output = arguments.text("output")});
  if (!arguments.has("output")) console.write(text);
  return ExitCode::done;
}

ExitCode print_schema(const Arguments& arguments, const Console& console) {
  const Node schema = api::schema({.output = arguments.text("output")});
  if (!arguments.has("output")) console.write(to_json(schema));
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
