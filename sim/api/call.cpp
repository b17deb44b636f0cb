#include "sim/api/call.h"

#include "scenarios/caveats.h"

namespace sim::api {

std::int64_t in_range(std::string_view option, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value < least || value > most)
    throw BadOption(option, fmt::format("{} is out of range; use {} to {}", value, least, most));
  return value;
}

void Monitor::warn(std::string_view message) const {
  if (on_warning) on_warning("warning: " + printable(message));
}

void Monitor::warn(std::span<const Diagnostic> warnings) const {
  if (!on_warning) return;
  for (const Diagnostic& warning : warnings) on_warning(warning.render());
}

void Monitor::note(const std::string& message) const {
  if (on_note) on_note(message);
}

void Monitor::note_caveats(std::span<const std::string> caveats) const {
  for (const std::string& line : caveat_lines(caveats)) note("Caveat: " + line);
}

void Monitor::stop_if_interrupted() const {
  if (is_interrupted()) throw Interrupted();
}

std::string_view version() { return SIM_VERSION; }

}  // namespace sim::api
