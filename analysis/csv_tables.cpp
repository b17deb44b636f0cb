#include <fmt/ranges.h>

#include "analysis/escapes.h"
#include "analysis/exports.h"

namespace sim {
namespace {

std::vector<std::string> cells_of(std::span<const std::string> names) {
  std::vector<std::string> cells(names.size());
  std::transform(names.begin(), names.end(), cells.begin(), csv_cell);
  return cells;
}

/// `cells(row, index)` returns a tuple.
template <class Row, class Cells>
CsvFile csv_file(std::string_view name, std::string_view header, const std::vector<Row>& rows, Cells cells) {
  CsvFile file{fmt::format("{}.csv", name), fmt::format("{}\n", header)};
  for (std::size_t index = 0; index < rows.size(); ++index)
    fmt::format_to(std::back_inserter(file.text), "{}\n", fmt::join(cells(rows[index], index), ","));
  return file;
}

}  // namespace

std::vector<CsvFile> csv_tables(const Trace& trace, const TraceIndex& index, const Findings& findings) {
  const std::vector<std::string> rpcs = cells_of(trace.rpc_names);
  const std::vector<std::string> kinds = cells_of(trace.kind_names);
  const std::vector<std::string> memory_kinds = cells_of(trace.memory_kind_names);
  const std::vector<std::string> time_parts = cells_of(trace.time_part_names);
  const auto task_of = [&](int row) { return csv_cell(index.tasks[index.task_of[row]].name); };
  const auto is_critical = [&](std::size_t row) {
    return static_cast<int>(std::binary_search(findings.critical_path.begin(), findings.critical_path.end(),
                                               static_cast<int>(row)));
  };
  std::vector<CsvFile> files;
  files.push_back(csv_file(
      "instances", "row,rpc,kind,iteration,mesh,ready_ns,start_ns,end_ns,waited_for,slack_ns,critical",
      trace.instances, [&](const InstanceRow& r, std::size_t row) {
        return std::tuple(row, rpcs[r.rpc], kinds[r.kind], r.iteration, r.mesh, r.ready_ns, r.start_ns,
                          r.end_ns, r.waited_for, findings.slack[row].count(), is_critical(row));
      }));
  files.push_back(csv_file("edges", "source,target,source_task,target_task", trace.edges,
                           [&](const EdgeRow& r, std::size_t /*row*/) {
                             return std::tuple(r.source, r.target, task_of(r.source), task_of(r.target));
                           }));
  files.push_back(csv_file("meshes", "mesh,first_device,last_device", trace.meshes,
                           [](const MeshRow& r, std::size_t /*row*/) {
                             return std::tuple(r.mesh, r.first_device, r.last_device);
                           }));
  files.push_back(csv_file("devices", "device,node,group,capacity_bytes,peak_bytes", trace.devices,
                           [](const DeviceRow& r, std::size_t /*row*/) {
                             return std::tuple(r.device, r.node, r.group, r.capacity_bytes, r.peak_bytes);
                           }));
  files.push_back(csv_file("memory", "group,time_ns,rpc,memory_kind,delta_bytes,total_bytes", trace.memory,
                           [&](const MemoryRow& r, std::size_t /*row*/) {
                             return std::tuple(r.group, r.time_ns, rpcs[r.rpc], memory_kinds[r.memory_kind],
                                               r.delta_bytes, r.total_bytes);
                           }));
  files.push_back(csv_file("time_parts", "rpc,time_part,time_ns", trace.time_parts,
                           [&](const TimePartRow& r, std::size_t /*row*/) {
                             return std::tuple(rpcs[r.rpc], time_parts[r.time_part], r.time_ns);
                           }));
  return files;
}

}  // namespace sim
