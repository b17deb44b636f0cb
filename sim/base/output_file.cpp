#include "sim/base/output_file.h"

#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

namespace sim {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code write_bytes(const fs::path& path, int flags, std::string_view bytes) {
  constexpr mode_t kReadAndWrite = 0666;
  const int file = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, kReadAndWrite);
  if (file < 0) return last_error();
  std::error_code error;
  while (!bytes.empty() && !error) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      error = last_error();
    }
  }
  // A network file system may report a full disk only now.
  if (::close(file) != 0 && !error) error = last_error();
  return error;
}

}  // namespace

WriteError::WriteError(const fs::path& path, const std::string& cause)
    : std::runtime_error(fmt::format("cannot write {}: {}", path.string(), cause)) {}

void write_whole_file(const fs::path& path, std::string_view bytes) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    error = write_bytes(path, 0, bytes);
  } else if (fs::exists(status) && ::access(path.c_str(), W_OK) != 0) {
    // A rename would replace even a file that its owner protected.
    error = last_error();
  } else {
    const fs::path target = fs::exists(status) ? fs::canonical(path) : path;
    const fs::path partial = target.parent_path() / fmt::format(".sim-{}.partial", ::getpid());
    std::error_code ignored;
    fs::remove(partial, ignored);
    error = write_bytes(partial, O_CREAT | O_EXCL, bytes);
    if (fs::exists(status)) fs::permissions(partial, status.permissions(), ignored);
    if (!error) fs::rename(partial, target, error);
    if (error) fs::remove(partial, ignored);
  }
  if (error) throw WriteError(path, error.message());
}

}  // namespace sim
