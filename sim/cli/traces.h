// Traces as commands read them.
#pragma once

#include "analysis/findings.h"
#include "sim/base/document/node.h"
#include "sim/cli/files.h"

namespace sim::cli {

/// Calls `read`, and puts the file's name in front of what it throws.
template <class Read>
auto reading(const std::string& path, Read read) {
  try {
    return read();
  } catch (const BadValue& error) {
    throw BadValue("{} {}", path == "-" ? "standard input" : printable(path), error.what());
  }
}

/// A trace, with the two documents in it parsed.
struct OpenTrace {
  /// Throws BadValue.
  OpenTrace(const std::string& path, std::string_view bytes);

  Trace trace;
  Node scenario;
  Node result;  ///< It has the fields of version 1.
};

/// A number of a result, or 0 if it is absent.
double figure_in(const Node& map, std::string_view key);
bool fits(const Node& result);

}  // namespace sim::cli
