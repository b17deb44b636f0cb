#pragma once

#include "analysis/trace/trace.h"

namespace sim {

/// Checks that rows point inside their tables, and that times and totals add up. Throws BadValue, in words
/// that follow the file's name.
void check_trace(const Trace& trace);

}  // namespace sim
