#include "sim/cli/console.h"

#include <array>
#include <cstdlib>

#include <unistd.h>

#include "sim/base/output_file.h"

namespace sim::cli {
namespace {

bool is_capable_terminal(int file) {
  const char* terminal = std::getenv("TERM");
  return ::isatty(file) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

bool put(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

}  // namespace

Console::Console()
    : colours_(is_capable_terminal(STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr),
      shows_progress_(is_capable_terminal(STDERR_FILENO)) {}

void Console::write(std::string_view text) const {
  if (put(out_, text)) return;
  if (errno == EPIPE) throw ReaderLeft();
  throw WriteError("standard output", std::generic_category().message(errno));
}

std::string Console::styled(Tone tone, std::string_view text) const {
  constexpr auto kCodes = std::to_array<std::string_view>({"0", "1", "2", "1;32", "1;33", "1;31"});
  return colours_ && tone != Tone::plain
             ? fmt::format("\033[{}m{}\033[0m", kCodes[static_cast<std::size_t>(tone)], text)
             : std::string(text);
}

void Console::note(std::string_view text) const {
  progress("");
  put(errors_, fmt::format("{}{}", text, text.ends_with('\n') ? "" : "\n"));
}

void Console::progress(std::string_view text) const {
  if (shows_progress_) put(errors_, fmt::format("\r\033[K{}", text));
}

}  // namespace sim::cli
