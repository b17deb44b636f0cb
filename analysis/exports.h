// A trace in the forms that other tools read.
#pragma once

#include "analysis/findings.h"

namespace sim {

/// Chrome trace JSON: a process for each overlap group, with its instances and a memory counter, and an arrow
/// for each wait between two tasks. A generate RPC adds one with some of its episodes, and counters of its
/// state.
std::string perfetto_json(const Trace& trace, const TraceIndex& index, const Findings& findings);

struct CsvFile {
  std::string name;
  std::string text;
  std::vector<std::string> text_columns;  ///< These hold names, even if one looks like a number.
};

/// Each table, with names in place of indices.
std::vector<CsvFile> csv_tables(const Trace& trace, const TraceIndex& index, const Findings& findings);

}  // namespace sim
