// Text files as people save them.
#pragma once

#include <filesystem>
#include <istream>

#include "sim/base/document/diagnostics.h"

namespace sim {

inline constexpr std::size_t kLargestSource = std::size_t{32} << 20;

/// Converts UTF-16, and leaves anything else as it is. Throws InvalidInput.
std::string as_utf8(const std::string& name, std::string bytes);
/// `bytes` in UTF-8 or UTF-16, with or without a byte-order mark and with any line ends, as UTF-8 with \n.
/// Throws InvalidInput if they are not text.
std::shared_ptr<const Source> decode_source(std::string name, std::string bytes, std::string folder = "");
std::shared_ptr<const Source> read_source(std::string name, std::istream& stream, std::string folder = "");
/// Throws BadValue if the file cannot be opened.
std::shared_ptr<const Source> read_source(const std::filesystem::path& path);

/// The place of byte `offset`.
Position position_in(const std::shared_ptr<const Source>& source, std::size_t offset);

}  // namespace sim
