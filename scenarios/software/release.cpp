#include "scenarios/software/release.h"

#include "sim/base/text.h"

namespace sim {

Release parse_release(std::string_view text) {
  // A candidate, such as 1.2.0rc6, counts as its release.
  const std::string_view numbers = text.substr(0, text.find("rc"));
  const std::vector<std::string_view> parts = split(numbers.substr(numbers.starts_with('v') ? 1 : 0), '.');
  Release release{};
  for (std::size_t i = 0; i < std::max<std::size_t>(2, std::min(parts.size(), release.size())); ++i) {
    if (i >= parts.size() || !all_digits(parts[i]) || parts[i].size() > 3)
      throw BadValue("expected a version such as 0.6.1, not {}", in_quotes(text));
    release[i] = std::stoi(std::string(parts[i]));
  }
  return release;
}

std::string release_text(const Release& release) {
  return fmt::format("{}", fmt::join(release.begin(), release.end() - (release.back() == 0 ? 1 : 0), "."));
}

Month parse_month(std::string_view text) {
  const std::vector<std::string_view> parts = split(trim(text), '-');
  if (parts.size() == 2 && parts[0].size() == 4 && parts[1].size() == 2 && all_digits(parts[0]) &&
      all_digits(parts[1])) {
    const Month month{std::stoi(std::string(parts[0])), std::stoi(std::string(parts[1]))};
    if (month.month >= 1 && month.month <= 12) return month;
  }
  throw BadValue("expected a year and a month, such as 2026-03, not {}", in_quotes(text));
}

std::string month_text(Month month) { return fmt::format("{:04}-{:02}", month.year, month.month); }

}  // namespace sim
