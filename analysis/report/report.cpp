#include "analysis/report/report.h"

#include <map>

#include <fmt/format.h>

#include "analysis/escapes.h"

namespace sim {
namespace {

constexpr std::string_view kStyle =
#include "analysis/report/page.css.inc"
    ;
constexpr std::string_view kCommonScript =
#include "analysis/report/common.js.inc"
    ;
constexpr std::string_view kTraceScript =
#include "analysis/report/timeline.js.inc"
#include "analysis/report/trace.js.inc"
    ;
constexpr std::string_view kSweepScript =
#include "analysis/report/sweep.js.inc"
    ;

/// Beyond this many instances and memory changes, the timeline shows the first ones.
constexpr std::size_t kMostInstancesShown = 100'000;
constexpr std::size_t kMostChangesShown = 400'000;

std::string page(std::string_view data, std::string_view script) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>sim</title>
<style>
{}</style>
</head>
<body>
<main><noscript>This page draws itself with JavaScript.</noscript></main>
<div id="tip" role="tooltip" hidden></div>
<script id="data" type="application/json">{}</script>
<script>
{}{}</script>
</body>
</html>
)",
                     kStyle, data, kCommonScript, script);
}

template <class Range, class Write>
std::string json_list(const Range& range, Write write) {
  std::string json = "[";
  for (const auto& item : range) json += write(item) + ',';
  if (json.size() > 1) json.pop_back();
  return json + ']';
}

std::string json_strings(std::span<const std::string> texts) { return json_list(texts, json_string); }
double seconds(std::int64_t ns) { return Seconds(Duration(ns)).count(); }

std::string mesh_json(const Mesh& mesh) {
  return fmt::format(R"({{"text":{},"runs":{}}})", json_string(mesh.to_string()),
                     json_list(mesh.runs(), [](const DeviceRun& run) {
                       return fmt::format("[{},{}]", run.first, run.end);
                     }));
}

/// How many instances are shown.
std::size_t count_shown(const Trace& trace, const TraceIndex& index) {
  std::size_t count = 0;
  for (std::size_t changes = 0;
       count < std::min(trace.instances.size(), kMostInstancesShown) && changes < kMostChangesShown; ++count)
    changes += 2 * index.groups_of(trace.instances[count]).size();
  return count;
}

/// A group's memory takes few distinct states, so it is written as those and a list of [time, state].
class MemoryHistory {
 public:
  void apply(const MemoryRow& row) {
    if (row.time_ns != time_) close_instant();
    time_ = row.time_ns;
    const std::int64_t held = held_[{row.rpc, row.memory_kind}] += row.delta_bytes;
    if (held == 0) held_.erase({row.rpc, row.memory_kind});
  }

  std::string json() {
    close_instant();
    return fmt::format(R"("states":[{}],"changes":[{}])", fmt::join(states_, ","), fmt::join(changes_, ","));
  }

 private:
  using Held = std::map<std::pair<int, int>, std::int64_t>;

  void close_instant() {
    const auto [known, is_new] = numbers_.try_emplace(held_, states_.size());
    if (is_new)
      states_.push_back(json_list(held_, [](const auto& one) {
        return fmt::format("[{},{},{}]", one.first.first, one.first.second, one.second);
      }));
    changes_.push_back(fmt::format("[{},{}]", seconds(time_), known->second));
  }

  std::int64_t time_ = 0;
  Held held_;
  std::map<Held, std::size_t> numbers_;
  std::vector<std::string> states_;
  std::vector<std::string> changes_;
};

std::string groups_json(const Trace& trace, const TraceIndex& index, const Findings& findings,
                        std::int64_t until) {
  std::vector<MemoryHistory> histories(index.groups.size());
  for (const MemoryRow& row : trace.memory) {
    if (row.time_ns <= until) histories[row.group].apply(row);
  }
  std::size_t number = 0;
  return json_list(index.groups, [&](const TraceIndex::Group& group) {
    const std::size_t own = number++;
    return fmt::format(R"({{"devices":{},"capacity":{},"peak":{},"busy":{},{}}})", mesh_json(group.devices),
                       group.capacity.count(), group.peak.count(), Seconds(findings.groups[own].busy).count(),
                       histories[own].json());
  });
}

/// The first device of each node.
std::string nodes_json(const Trace& trace) {
  std::vector<int> firsts;
  for (const DeviceRow& row : trace.devices) {
    if (row.device == 0 || row.node != trace.devices[row.device - 1].node) firsts.push_back(row.device);
  }
  return fmt::format("[{}]", fmt::join(firsts, ","));
}

}  // namespace

std::string trace_report(std::string_view title, const Trace& trace, const TraceIndex& index,
                         const Findings& findings, std::span<const std::string> layouts) {
  const std::span<const InstanceRow> shown(trace.instances.data(), count_shown(trace, index));
  std::int64_t until = 0;
  int row = 0;
  const std::string instances = json_list(shown, [&](const InstanceRow& r) {
    const int own = row++;
    until = std::max(until, r.end_ns);
    return fmt::format("[{},{},{},{},{},{},{:d}]", index.task_of[own], r.iteration, seconds(r.start_ns),
                       seconds(r.end_ns), r.waited_for, seconds(findings.slack[own].count()),
                       std::binary_search(findings.critical_path.begin(), findings.critical_path.end(), own));
  });
  int task = 0;
  const std::string tasks = json_list(index.tasks, [&](const TraceIndex::Task& one) {
    return fmt::format(R"({{"name":{},"rpc":{},"mesh":{},"isSync":{},"critical":{}}})", json_string(one.name),
                       one.rpc, one.mesh, one.is_sync, Seconds(findings.tasks[task++].critical).count());
  });
  const std::string parts = json_list(trace.time_parts, [](const TimePartRow& r) {
    return fmt::format("[{},{},{}]", r.rpc, r.time_part, seconds(r.time_ns));
  });
  return page(
      fmt::format(
          R"({{"title":{},"result":{},"bottleneck":{},"makespan":{},"iterations":{},"instanceCount":{},"devices":{},"nodes":{},)"
          R"("rpcs":{},"layouts":{},"memoryKinds":{},"timeParts":{},"parts":{},"meshes":{},"tasks":{},"groups":{},"instances":{}}})",
          json_string(title), json_string(trace.result), json_string(findings.bottleneck),
          Seconds(index.makespan).count(), index.iterations, trace.instances.size(), trace.devices.size(),
          nodes_json(trace), json_strings(trace.rpc_names), json_strings(layouts),
          json_strings(trace.memory_kind_names), json_strings(trace.time_part_names), parts,
          json_list(index.meshes, mesh_json), tasks, groups_json(trace, index, findings, until), instances),
      kTraceScript);
}

std::string sweep_report(std::string_view title, const SweepTable& table) {
  return page(
      fmt::format(R"({{"title":{},"columns":{},"rows":{}}})", json_string(title), json_strings(table.columns),
                  json_list(table.rows, [](const auto& row) { return json_strings(cell_texts(row)); })),
      kSweepScript);
}

}  // namespace sim
