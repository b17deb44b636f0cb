#pragma once

#include <filesystem>

#include "analysis/trace.h"

namespace sim {

/// As HDF5. Throws WriteError, and then leaves any earlier file whole.
void write_trace(const Trace& trace, const std::filesystem::path& path);

}  // namespace sim
