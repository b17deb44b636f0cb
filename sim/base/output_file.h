// Output that appears whole or not at all.
#pragma once

#include <filesystem>
#include <stdexcept>

namespace sim {

class WriteError : public std::runtime_error {
 public:
  WriteError(const std::filesystem::path& path, const std::string& cause);
};

/// Writes beside `path` and renames into place, so that a failure leaves an earlier file whole and no partial
/// one. A link is followed, and a pipe or a device is written directly. Throws WriteError.
void write_whole_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace sim
