#include "analysis/trace/trace_file.h"

#include "analysis/hdf5/hdf5_reader.h"
#include "analysis/trace/trace_checks.h"
#include "sim/base/output_file.h"
#include "sim/base/text.h"

namespace sim {
namespace {

template <class Visit>
void for_each_name_list(auto& trace, Visit visit) {
  visit("names/rpcs", trace.rpc_names);
  visit("names/kinds", trace.kind_names);
  visit("names/memory_kinds", trace.memory_kind_names);
  visit("names/time_parts", trace.time_part_names);
}

template <class Visit>
void for_each_table(auto& trace, Visit visit) {
  using hdf5::column;
  using Columns = std::initializer_list<hdf5::Column>;
  visit("instances", trace.instances,
        Columns{column("rpc", &InstanceRow::rpc), column("kind", &InstanceRow::kind),
                column("iteration", &InstanceRow::iteration), column("mesh", &InstanceRow::mesh),
                column("ready_ns", &InstanceRow::ready_ns), column("start_ns", &InstanceRow::start_ns),
                column("end_ns", &InstanceRow::end_ns), column("waited_for", &InstanceRow::waited_for)});
  visit("edges", trace.edges,
        Columns{column("source", &EdgeRow::source), column("target", &EdgeRow::target)});
  visit("meshes", trace.meshes,
        Columns{column("mesh", &MeshRow::mesh), column("first_device", &MeshRow::first_device),
                column("last_device", &MeshRow::last_device)});
  visit("devices", trace.devices,
        Columns{column("device", &DeviceRow::device), column("node", &DeviceRow::node),
                column("group", &DeviceRow::group), column("capacity_bytes", &DeviceRow::capacity_bytes),
                column("peak_bytes", &DeviceRow::peak_bytes)});
  visit("memory", trace.memory,
        Columns{column("group", &MemoryRow::group), column("rpc", &MemoryRow::rpc),
                column("memory_kind", &MemoryRow::memory_kind), column("time_ns", &MemoryRow::time_ns),
                column("delta_bytes", &MemoryRow::delta_bytes),
                column("total_bytes", &MemoryRow::total_bytes)});
  visit("time_parts", trace.time_parts,
        Columns{column("rpc", &TimePartRow::rpc), column("time_part", &TimePartRow::time_part),
                column("time_ns", &TimePartRow::time_ns)});
}

}  // namespace

void write_trace(const Trace& trace, const std::filesystem::path& path) {
  hdf5::FileBuilder file;
  file.add_attribute("format", kTraceFormat);
  file.add_attribute("version", kTraceVersion);
  file.add_text("scenario", trace.scenario);
  file.add_text("result", trace.result);
  file.add_group("names");
  for_each_name_list(trace, [&](const char* name, const auto& names) { file.add_names(name, names); });
  for_each_table(
      trace, [&](const char* name, const auto& rows, auto columns) { file.add_table(name, rows, columns); });
  write_whole_file(path, file.bytes());
}

bool is_hdf5(std::string_view bytes) { return hdf5::has_signature(bytes); }

Trace read_trace(std::string_view bytes) {
  const hdf5::FileReader file(bytes);
  if (const std::optional<std::string> format = file.text_attribute("format"); format != kTraceFormat)
    throw BadValue("is not a trace: its format attribute is {}, not '{}'",
                   format ? in_quotes(*format) : "missing", kTraceFormat);
  const int version = file.integer_attribute("version").value_or(0);
  if (version > kTraceVersion)
    throw BadValue("is of the newer version {}, and this program reads up to {}; upgrade sim", version,
                   kTraceVersion);
  if (version < 1) throw BadValue("is damaged: it has no version");

  Trace trace;
  trace.scenario = fmt::format("{}", fmt::join(file.texts("scenario"), ""));
  trace.result = fmt::format("{}", fmt::join(file.texts("result"), ""));
  const auto is_wanted = [&](std::string_view name) {
    return !name.ends_with("time_parts") || file.has("time_parts");
  };
  for_each_name_list(trace, [&](const char* name, auto& names) {
    if (is_wanted(name)) names = file.texts(name);
  });
  for_each_table(trace, [&](const char* name, auto& rows, auto columns) {
    if (is_wanted(name)) file.read_table(name, rows, columns);
  });
  check_trace(trace);
  return trace;
}

}  // namespace sim
