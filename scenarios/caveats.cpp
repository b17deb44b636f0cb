#include "scenarios/caveats.h"

#include "sim/base/text.h"

namespace sim {

std::vector<std::string> caveat_lines(std::span<const std::string> caveats) {
  const std::string opening = fmt::format("{}: ", kNotModelled);
  std::vector<std::string> lines;
  std::vector<std::string> not_modelled;
  for (const std::string& caveat : caveats) {
    if (caveat.starts_with(opening)) {
      not_modelled.push_back(printable(caveat.substr(opening.size())));
    } else {
      lines.push_back(printable(caveat));
    }
  }
  if (!not_modelled.empty()) lines.push_back(fmt::format("{}{}", opening, fmt::join(not_modelled, ", ")));
  return lines;
}

}  // namespace sim
