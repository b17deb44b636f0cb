#include "sim/api/report.h"

#include "analysis/report/report.h"
#include "analysis/trace/trace_file.h"
#include "sim/api/saved_sweep.h"
#include "sim/api/saved_trace.h"
#include "sim/base/output_file.h"

namespace sim::api {
namespace {

/// A trace of any version that this program reads holds a scenario that it reads, though its layouts may
/// since have been found illegal.
std::vector<std::string> layouts_in(const SavedTrace& saved) {
  std::vector<std::string> layouts;
  const Scenario scenario =
      read_scenario(saved.scenario, {}, Placements::required, IllegalLayouts::warn).scenario;
  layouts.reserve(scenario.rpcs.size());
  for (const Rpc& rpc : scenario.rpcs) layouts.push_back(rpc.placement ? layout_text(*rpc.placement) : "");
  return layouts;
}

std::string page_for(const Input& input) {
  const std::string title = input.stem();
  std::string bytes = input.read_bytes(kLargestSweepCsv);
  if (!is_hdf5(bytes) || reading(input, [&] { return is_sweep_hdf5(bytes); }))
    return sweep_report(title, open_sweep(input, std::move(bytes)), kTooCloseShare);
  const SavedTrace saved = open_trace(input, bytes);
  const TraceIndex index(saved.trace);
  const Node* name = saved.scenario.find("name");
  return trace_report(name != nullptr && !name->scalar.empty() ? name->scalar : title, saved.trace, index,
                      analyze_trace(saved.trace, index, saved.rollouts), layouts_in(saved));
}

}  // namespace

std::string report(const ReportOptions& options) {
  options.input.protect_from(options.output);
  std::string html = page_for(options.input);
  if (options.output) write_whole_file(*options.output, html);
  return html;
}

}  // namespace sim::api
