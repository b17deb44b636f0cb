#include "analysis/exports.h"
#include "sim/base/csv.h"

namespace sim {
namespace {

/// `cells(row, index)` returns a tuple.
template <class Row, class Cells>
CsvFile csv_file(std::string_view name, std::string_view header, const std::vector<Row>& rows, Cells cells) {
  CsvWriter csv;
  for (const std::string_view column : split(header, ',')) csv.cell(column);
  csv.end_row();
  for (std::size_t index = 0; index < rows.size(); ++index) {
    std::apply([&](const auto&... cell) { (csv.cell(cell), ...); }, cells(rows[index], index));
    csv.end_row();
  }
  return {fmt::format("{}.csv", name), std::move(csv).finish()};
}

}  // namespace

std::vector<CsvFile> csv_tables(const Trace& trace, const TraceIndex& index, const Findings& findings) {
  const std::vector<std::string>& rpcs = trace.rpc_names;
  const std::vector<std::string>& kinds = trace.kind_names;
  const std::vector<std::string>& memory_kinds = trace.memory_kind_names;
  const std::vector<std::string>& time_parts = trace.time_part_names;
  const auto task_of = [&](int row) { return index.tasks[index.task_of[row]].name; };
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
