#pragma once

#include <cstdio>
#include <string>

#include <fmt/format.h>

namespace sim::cli {

enum class Tone : std::uint8_t { plain, strong, faint, good, warning, bad };

/// Standard output is a pipe that was closed, as by `head`. That needs no message.
struct ReaderLeft : std::exception {};

/// Writes results to standard output, and the rest to standard error. Colour goes only to a terminal.
class Console {
 public:
  Console();

  /// Throws WriteError.
  void write(std::string_view text) const;
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) const {
    write(fmt::format(format, std::forward<Args>(args)...) + '\n');
  }
  std::string styled(Tone tone, std::string_view text) const;

  /// A line on standard error.
  void note(std::string_view text) const;
  /// A line on standard error that the next one replaces, if that is a terminal. Empty text clears it.
  void progress(std::string_view text) const;

 private:
  std::FILE* out_ = stdout;
  std::FILE* errors_ = stderr;
  bool colours_;
  bool shows_progress_;
};

}  // namespace sim::cli
