// The line "Global step N: {...}", which has timers from 0.9.6. See trainer/ppo_trainer.py and
// ppo_trainer_async.py.
#include "scenarios/frameworks/common/log.h"

#include <cmath>
#include <utility>

#include "scenarios/frameworks/openrlhf/openrlhf.h"
#include "sim/base/text.h"

namespace sim::openrlhf {
namespace {

constexpr std::string_view kHeading = "Global step ";
/// A synchronous step is the sum of its timers, to within the digits that are printed.
constexpr double kRounding = 1e-3;

/// Reads "12: {'a/b': 1.5, 'c': 2}".
Figures figures_of(std::string_view text) {
  Figures figures;
  figures.add(kHeading, text);
  const std::vector<std::string_view> parts = split(text, '\'');
  for (std::size_t key = 1; key + 1 < parts.size(); ++key) {
    if (parts[key + 1].starts_with(": ")) figures.add(parts[key], parts[key + 1].substr(2));
  }
  return figures;
}

LoggedStep step_of(int number, const Figures& figures) {
  const auto timer = [&](std::string_view name) {
    return Timer{name, figures.find(fmt::format("timing/{}", name))};
  };
  const std::optional<double> cut_off = figures.find("rollout/truncated_rate");
  const double response =
      figures.find("rollout/response_length_mean").value_or(figures.find("response_length").value_or(0));
  const double whole = figures.find("total_length").value_or(0);
  LoggedStep step{.number = number,
                  .prompts = {.mean = std::max(0.0, whole - response), .is_rough = true},
                  .responses = {.mean = response,
                                .share_at_longest = std::clamp(cut_off.value_or(0), 0.0, 1.0),
                                .is_rough = cut_off.value_or(0) <= 0},
                  .tokens = whole * figures.find("rollout/num_samples").value_or(0),
                  .whole_step = timer("step_total"),
                  .wait_for_batch = timer("generation"),
                  .sync = timer("broadcast"),
                  .all_scoring = timer("make_experience"),
                  .all_training = timer("ppo_train")};
  const double total = step.whole_step.seconds.value_or(0);
  const double waiting = total - step.sync.seconds.value_or(0) - step.all_scoring.seconds.value_or(0) -
                         step.all_training.seconds.value_or(0);
  step.is_off_policy = std::abs(waiting - step.wait_for_batch.seconds.value_or(0)) > kRounding * total;
  if (step.is_off_policy)
    step.generate_in_background = std::exchange(step.wait_for_batch, {"step_total", std::max(0.0, waiting)});
  return step;
}

}  // namespace

RunLog read_steps(const Source& source) {
  std::vector<PrintedStep> printed;
  for (const std::string_view line : split(source.text, '\n')) {
    const std::size_t heading = line.find(kHeading);
    if (heading == std::string_view::npos) continue;
    const Figures figures = figures_of(line.substr(heading + kHeading.size()));
    const double number = figures.find(kHeading).value_or(-1);
    if (number >= 0 && number < 1e9 && figures.find("timing/step_total") && figures.find("timing/ppo_train"))
      printed.push_back({step_of(static_cast<int>(number), figures)});
  }
  return steady_steps(printed);
}

}  // namespace sim::openrlhf
