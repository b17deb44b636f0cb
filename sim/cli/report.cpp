#include "analysis/report/report.h"

#include "analysis/trace/trace_file.h"
#include "sim/base/document/source.h"
#include "sim/base/output_file.h"
#include "sim/cli/files.h"
#include "sim/cli/traces.h"

namespace sim::cli {
namespace {

/// A trace of any version that this program reads holds a scenario that it reads.
std::vector<std::string> layouts_in(const OpenTrace& open) {
  std::vector<std::string> layouts;
  const Scenario scenario = read_scenario(open.scenario).scenario;
  layouts.reserve(scenario.rpcs.size());
  for (const Rpc& rpc : scenario.rpcs) layouts.push_back(rpc.placement ? layout_text(*rpc.placement) : "");
  return layouts;
}

std::string page_for(const std::string& path, const std::string& title) {
  const std::string bytes = read_bytes(path);
  if (!is_hdf5(bytes)) {
    const auto text = decode_source(path, bytes);
    return sweep_report(title, reading(path, [&] { return read_sweep_csv(text->text); }));
  }
  if (reading(path, [&] { return is_sweep_hdf5(bytes); }))
    return sweep_report(title, reading(path, [&] { return read_sweep_hdf5(bytes); }));
  const OpenTrace open(path, bytes);
  const TraceIndex index(open.trace);
  const Node* name = open.scenario.find("name");
  return trace_report(name != nullptr && !name->scalar.empty() ? name->scalar : title, open.trace, index,
                      analyze_trace(open.trace, index), layouts_in(open));
}

ExitCode report(const Arguments& arguments, const Console& console) {
  const std::string& path = arguments.operands.front();
  const std::string output = arguments.text("output").value_or(stem_of(path) + ".html");
  refuse_overwriting_input(arguments, output);
  write_whole_file(output, page_for(path, stem_of(path)));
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
