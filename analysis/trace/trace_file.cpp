#include "analysis/trace/trace_file.h"

#include "analysis/hdf5/hdf5_reader.h"
#include "analysis/trace/trace_checks.h"
#include "sim/base/output_file.h"
#include "sim/base/text.h"

namespace sim {
namespace {

using trace_format::NameList;
using trace_format::Presence;

std::vector<hdf5::Column> file_columns(const auto& table) {
  std::vector<hdf5::Column> columns;
  table.for_each_column(
      [&](const auto& column) { columns.push_back(hdf5::column(column.name, column.member)); });
  std::sort(columns.begin(), columns.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });
  return columns;
}

/// The lists of names that the tables index, each once. `has_table` says which tables count.
std::vector<NameList> name_lists(const auto& has_table) {
  std::vector<NameList> lists;
  for_each_trace_table([&](const auto& table) {
    if (!has_table(table)) return;
    table.for_each_column([&](const auto& column) {
      const auto is_same = [&](const NameList& known) { return known.names == column.list.names; };
      if (column.is_named() && std::none_of(lists.begin(), lists.end(), is_same))
        lists.push_back(column.list);
    });
  });
  return lists;
}

}  // namespace

void write_trace(const Trace& trace, const std::filesystem::path& path) {
  hdf5::FileBuilder file;
  file.add_attribute("format", kTraceFormat);
  file.add_attribute("version", kTraceVersion);
  file.add_text("scenario", trace.scenario);
  file.add_text("result", trace.result);
  file.add_group("names");
  for (const NameList& list : name_lists([](const auto& /*table*/) { return true; }))
    file.add_names(list.path, trace.*list.names);
  for_each_trace_table(
      [&](const auto& table) { file.add_table(table.name, trace.*table.rows, file_columns(table)); });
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
  const auto is_wanted = [&](const auto& table) {
    return table.presence == Presence::required || file.has(table.name);
  };
  for (const NameList& list : name_lists(is_wanted)) trace.*list.names = file.texts(list.path);
  for_each_trace_table([&](const auto& table) {
    if (is_wanted(table)) file.read_table(table.name, trace.*table.rows, file_columns(table));
  });
  check_trace(trace);
  return trace;
}

}  // namespace sim
