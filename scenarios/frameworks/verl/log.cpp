#include "scenarios/frameworks/verl/log.h"

#include <charconv>
#include <cmath>

#include "sim/base/text.h"

namespace sim {
namespace {

/// "step:3 - a/b:1.5 - c:np.float64(2)", after any prefix.
std::optional<LoggedStep> parse_step(std::string_view line) {
  std::size_t start = line.find("step:");
  while (start != std::string_view::npos && start > 0 && (line[start - 1] == '/' || line[start - 1] == '_'))
    start = line.find("step:", start + 1);
  if (start == std::string_view::npos) return std::nullopt;
  LoggedStep step;
  for (line.remove_prefix(start); !line.empty();) {
    const std::string_view pair = line.substr(0, line.find(" - "));
    line.remove_prefix(std::min(line.size(), pair.size() + 3));
    const std::size_t colon = pair.find(':');
    std::string_view value = trim(pair.substr(colon + 1));
    if (value.starts_with("np.") || value.starts_with("tensor(")) value.remove_prefix(value.find('(') + 1);
    double number = 0;
    if (colon != std::string_view::npos &&
        std::from_chars(value.data(), value.data() + value.size(), number).ec == std::errc() &&
        std::isfinite(number))
      step.figures.emplace(trim(pair.substr(0, colon)), number);
  }
  const double number = step.figure("step").value_or(-1);
  if (number < 0 || number > 1e9 || !step.timer("gen")) return std::nullopt;
  step.number = static_cast<int>(number);
  return step;
}

}  // namespace

std::optional<double> LoggedStep::figure(std::string_view key) const {
  const auto found = figures.find(key);
  return found == figures.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> LoggedStep::timer(std::string_view name) const {
  const std::optional<double> newer = figure(fmt::format("timing_s/{}", name));
  return newer ? newer : figure(fmt::format("timing/{}", name));
}

VerlLog read_verl_log(const std::shared_ptr<const Source>& source) {
  VerlLog log;
  std::optional<int> last;
  for (const std::string_view line : split(source->text, '\n')) {
    std::optional<LoggedStep> step =
        line.find("timing") != std::string_view::npos ? parse_step(line) : std::nullopt;
    if (!step || step->number == last) continue;
    const bool warms_up = last ? step->number < *last : true;
    last = step->number;
    // A line that was cut short lacks the last timer.
    if (warms_up || step->timer("testing").value_or(0) > 0 ||
        step->timer("save_checkpoint").value_or(0) > 0 || !step->timer("update_actor")) {
      ++log.left_out;
    } else {
      log.steps.push_back(*std::move(step));
    }
  }
  if (log.steps.empty()) {
    throw InvalidInput({source}, "",
                       log.left_out > 0
                           ? "every step here warms up, validates or saves a checkpoint; give a longer log"
                           : "there is no line such as `step:2 - ... - timing_s/gen:57.6`; run verl with "
                             "trainer.logger=[console]");
  }
  return log;
}

}  // namespace sim
