// The line that verl prints for each step.
#include "scenarios/frameworks/common/log.h"

#include <charconv>
#include <cmath>
#include <map>

#include "scenarios/frameworks/verl/verl.h"
#include "sim/base/text.h"

namespace sim::verl {
namespace {

/// The figures of "step:3 - a/b:1.5 - c:np.float64(2)", which may follow any prefix.
class StepLine {
 public:
  explicit StepLine(std::string_view line) {
    std::size_t start = line.find("step:");
    while (start != std::string_view::npos && start > 0 && (line[start - 1] == '/' || line[start - 1] == '_'))
      start = line.find("step:", start + 1);
    if (start == std::string_view::npos) return;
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
        figures_.emplace(trim(pair.substr(0, colon)), number);
    }
  }

  /// The number of the step, if this is the line of a step of RL.
  std::optional<int> number() const {
    const double step = figure("step").value_or(-1);
    if (step < 0 || step > 1e9 || !timer("gen").seconds) return std::nullopt;
    return static_cast<int>(step);
  }

  /// Whether the step only trained, and its line is whole. A line that was cut short lacks the last timer.
  bool is_ordinary() const {
    return timer("testing").seconds.value_or(0) <= 0 && timer("save_checkpoint").seconds.value_or(0) <= 0 &&
           timer("update_actor").seconds;
  }

  LoggedStep step() const {
    const Timer sync = timer("update_weights");
    return {.number = number().value(),
            .prompts = lengths("prompt_length"),
            .responses = lengths("response_length"),
            .tokens = figure("perf/total_num_tokens").value_or(figure("total_num_tokens").value_or(0)),
            .whole_step = timer("step"),
            .wait_for_batch = timer("gen"),
            .generate_in_background = timer("generate_async"),
            .sync = sync.seconds ? sync : timer("sync_rollout_weights"),
            .generate_baseline = timer("gen_max"),
            .reward = timer("reward"),
            .old_log_prob = timer("old_log_prob"),
            .ref_log_prob = timer("ref"),
            .values = timer("values"),
            .train_critic = timer("update_critic"),
            .train = timer("update_actor")};
  }

 private:
  std::optional<double> figure(std::string_view key) const {
    const auto found = figures_.find(key);
    return found == figures_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Older releases print `timing/` in place of `timing_s/`.
  Timer timer(std::string_view name) const {
    const std::optional<double> newer = figure(fmt::format("timing_s/{}", name));
    return {name, newer ? newer : figure(fmt::format("timing/{}", name))};
  }

  /// verl's clip ratio counts the sequences that fill the padded batch, whether or not they reach the cap.
  LoggedLengths lengths(const std::string& prefix) const {
    return {.mean = figure(prefix + "/mean").value_or(0),
            .longest = figure(prefix + "/max"),
            .share_at_longest = figure(prefix + "/clip_ratio").value_or(0)};
  }

  std::map<std::string_view, double> figures_;  ///< The keys refer to the line.
};

/// A log that opens on a later step than the first is of a resumed run, which warms up again, or is an
/// excerpt. Only the time tells which.
bool is_as_fast(const LoggedStep& opening, const LoggedStep& next) {
  constexpr double kMostSlowdown = 1.1;
  const std::optional<double>& seconds = opening.whole_step.seconds;
  return seconds && *seconds <= kMostSlowdown * next.whole_step.seconds.value_or(0);
}

}  // namespace

RunLog read_steps(const Source& source) {
  RunLog log;
  std::optional<int> last;
  std::optional<LoggedStep> opening;
  for (const std::string_view text : split(source.text, '\n')) {
    if (text.find("timing") == std::string_view::npos) continue;
    const StepLine line(text);
    const std::optional<int> number = line.number();
    if (!number || number == last) continue;
    const bool warms_up = !last || *number < *last;
    if (!last && *number > 1 && line.is_ordinary()) opening = line.step();
    last = number;
    if (!warms_up && line.is_ordinary()) {
      log.steps.push_back(line.step());
    } else {
      ++log.left_out;
    }
  }
  if (opening && !log.steps.empty() && is_as_fast(*opening, log.steps.front())) {
    log.steps.insert(log.steps.begin(), *opening);
    --log.left_out;
  }
  return log;
}

}  // namespace sim::verl
