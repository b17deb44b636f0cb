#include "scenarios/frameworks/common/release.h"

#include "sim/base/text.h"

namespace sim {

Release parse_release(std::string_view text) {
  const std::vector<std::string_view> parts = split(text.substr(text.starts_with('v') ? 1 : 0), '.');
  Release release{};
  for (std::size_t i = 0; i < std::max<std::size_t>(2, std::min(parts.size(), release.size())); ++i) {
    if (i >= parts.size() || !all_digits(parts[i]) || parts[i].size() > 3)
      throw BadValue("expected a version such as 0.6.1, not {}", in_quotes(text));
    release[i] = std::stoi(std::string(parts[i]));
  }
  return release;
}

}  // namespace sim
