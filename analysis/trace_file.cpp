#include "analysis/trace_file.h"

#include "analysis/hdf5.h"
#include "analysis/output_file.h"

namespace sim {

void write_trace(const Trace& trace, const std::filesystem::path& path) {
  using hdf5::column;
  hdf5::FileBuilder file;
  file.add_attribute("format", kTraceFormat);
  file.add_attribute("version", kTraceVersion);
  file.add_text("scenario", trace.scenario);
  file.add_text("result", trace.result);
  file.add_group("names");
  file.add_names("names/rpcs", trace.rpc_names);
  file.add_names("names/kinds", trace.kind_names);
  file.add_names("names/memory_kinds", trace.memory_kind_names);
  file.add_names("names/time_parts", trace.time_part_names);
  file.add_table("instances", trace.instances,
                 {column("rpc", &InstanceRow::rpc), column("kind", &InstanceRow::kind),
                  column("iteration", &InstanceRow::iteration), column("mesh", &InstanceRow::mesh),
                  column("ready_ns", &InstanceRow::ready_ns), column("start_ns", &InstanceRow::start_ns),
                  column("end_ns", &InstanceRow::end_ns), column("waited_for", &InstanceRow::waited_for)});
  file.add_table("edges", trace.edges,
                 {column("source", &EdgeRow::source), column("target", &EdgeRow::target)});
  file.add_table("meshes", trace.meshes,
                 {column("mesh", &MeshRow::mesh), column("first_device", &MeshRow::first_device),
                  column("last_device", &MeshRow::last_device)});
  file.add_table("devices", trace.devices,
                 {column("device", &DeviceRow::device), column("node", &DeviceRow::node),
                  column("group", &DeviceRow::group), column("capacity_bytes", &DeviceRow::capacity_bytes),
                  column("peak_bytes", &DeviceRow::peak_bytes)});
  file.add_table(
      "memory", trace.memory,
      {column("group", &MemoryRow::group), column("rpc", &MemoryRow::rpc),
       column("memory_kind", &MemoryRow::memory_kind), column("time_ns", &MemoryRow::time_ns),
       column("delta_bytes", &MemoryRow::delta_bytes), column("total_bytes", &MemoryRow::total_bytes)});
  file.add_table("time_parts", trace.time_parts,
                 {column("rpc", &TimePartRow::rpc), column("time_part", &TimePartRow::time_part),
                  column("time_ns", &TimePartRow::time_ns)});
  write_whole_file(path, file.bytes());
}

}  // namespace sim
