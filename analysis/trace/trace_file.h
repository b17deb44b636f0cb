#pragma once

#include <filesystem>

#include "analysis/trace/trace.h"

namespace sim {

/// Throws WriteError.
void write_trace(const Trace& trace, const std::filesystem::path& path);

bool is_hdf5(std::string_view bytes);
/// From the bytes of a file. Every index in the result is in range. Throws BadValue, in words that follow the
/// file's name.
Trace read_trace(std::string_view bytes);

}  // namespace sim
