#include "sim/api/report.h"

#include "sim/cli/options.h"

namespace sim::cli {
namespace {

ExitCode report(const Arguments& arguments, const Console& console) {
  const api::Input input = input_at(arguments.operands.front());
  const std::string output = arguments.text("output").value_or(input.stem() + ".html");
  api::report({.input = input, .output = output});
  console.note("Report: " + printable(output));
  return ExitCode::done;
}

}  // namespace

Command report_command() {
  return {
      "report",
      "FILE",
      "one self-contained HTML page for a trace or a sweep",
      "sim report grpo.h5 --output grpo.html",
      {{"output", "FILE", "where the page goes; FILE's stem and .html, in the current folder, by default"}},
      report};
}

}  // namespace sim::cli
