#include "analysis/exports.h"
#include "sim/base/csv.h"

namespace sim {
namespace {

/// Writes a table as it is declared. Two tables also get columns that the trace only implies.
class CsvExport {
 public:
  CsvExport(const Trace& trace, const TraceIndex& index, const Findings& findings)
      : trace_(trace), index_(index), findings_(findings) {}

  template <class Row, class... Integers>
  CsvFile write(const trace_format::Table<Row, Integers...>& table) && {
    // Other rows refer to an instance by its number.
    constexpr bool kIsNumbered = std::is_same_v<Row, InstanceRow>;
    std::vector<std::string> text_columns;
    if (std::is_same_v<Row, EdgeRow>) text_columns = implied_columns(Row());
    if (kIsNumbered) csv_.cell("row");
    table.for_each_column([&](const auto& column) {
      csv_.cell(column.name);
      if (column.is_named()) text_columns.emplace_back(column.name);
    });
    csv_.row(implied_columns(Row()));
    for (int number = 0; const Row& row : trace_.*table.rows) {
      if (kIsNumbered) csv_.cell(number);
      table.for_each_column([&](const auto& column) {
        if (column.is_named()) {
          csv_.cell((trace_.*column.list.names)[row.*column.member]);
        } else {
          csv_.cell(row.*column.member);
        }
      });
      add_implied(row, number++);
      csv_.end_row();
    }
    return {fmt::format("{}.csv", table.name), std::move(csv_).finish(), std::move(text_columns)};
  }

 private:
  static std::vector<std::string> implied_columns(const auto& /*tag*/) { return {}; }
  void add_implied(const auto& /*row*/, int /*number*/) {}

  static std::vector<std::string> implied_columns(const InstanceRow& /*tag*/) {
    return {"slack_ns", "critical"};
  }
  void add_implied(const InstanceRow& /*row*/, int number) {
    csv_.cell(findings_.slack[number].count());
    csv_.cell(findings_.is_critical(number) ? 1 : 0);
  }

  static std::vector<std::string> implied_columns(const EdgeRow& /*tag*/) {
    return {"source_task", "target_task"};
  }
  void add_implied(const EdgeRow& row, int /*number*/) {
    for (const int instance : {row.source, row.target})
      csv_.cell(index_.tasks[index_.task_of[instance]].name);
  }

  const Trace& trace_;
  const TraceIndex& index_;
  const Findings& findings_;
  CsvWriter csv_;
};

}  // namespace

std::vector<CsvFile> csv_tables(const Trace& trace, const TraceIndex& index, const Findings& findings) {
  std::vector<CsvFile> files;
  for_each_trace_table(
      [&](const auto& table) { files.push_back(CsvExport(trace, index, findings).write(table)); });
  return files;
}

}  // namespace sim
