// What every function of this folder shares. Each command is one function, from a struct of options to a
// result. It writes only the files that its options name, and it never prints.
//
// It throws InvalidInput or BadValue for what the user must fix, and WriteError for a file that it cannot
// write.
#pragma once

#include <atomic>
#include <functional>

#include "sim/base/document/diagnostics.h"
#include "sim/base/text.h"

namespace sim::api {

/// An option has a value that cannot be used. The message begins with the option's name.
class BadOption : public BadValue {
 public:
  BadOption(std::string_view option, std::string_view cause) : BadValue("{}: {}", option, cause) {}
};

/// Returns `value`, or throws BadOption if it is outside the range.
std::int64_t in_range(std::string_view option, std::int64_t value, std::int64_t least, std::int64_t most);

/// The caller asked a call to stop, and the call had no partial result to give.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Lets the caller hear from a call while it runs, and stop it. Any member may be left empty. The callbacks
/// run on the caller's thread, and their text is safe to print.
struct Monitor {
  std::function<void(const std::string&)> on_warning;
  /// A note says what the call is doing, and implies no fault.
  std::function<void(const std::string&)> on_note;
  /// Once this is true, a search or a sweep returns what it has. Other calls throw Interrupted between two
  /// stages of their work.
  const std::atomic<bool>* interrupted = nullptr;

  void warn(std::string_view message) const;
  void warn(std::span<const Diagnostic> warnings) const;
  void note(const std::string& message) const;
  /// Makes a note of each, for an answer that has no place of its own for them.
  void note_caveats(std::span<const std::string> caveats) const;
  bool is_interrupted() const { return interrupted != nullptr && *interrupted; }
  void stop_if_interrupted() const;
};

/// The version of the program, such as "0.1.0".
std::string_view version();

}  // namespace sim::api
