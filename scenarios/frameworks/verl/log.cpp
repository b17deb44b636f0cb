// The lines that verl prints for each step.
#include "scenarios/frameworks/common/log.h"

#include "scenarios/frameworks/verl/verl.h"
#include "sim/base/text.h"

namespace sim::verl {
namespace {

/// Reads "step:3 - a/b:1.5 - c:np.float64(2)", which may follow any prefix.
Figures figures_in(std::string_view line) {
  Figures figures;
  std::size_t start = line.find("step:");
  while (start != std::string_view::npos && start > 0 && (line[start - 1] == '/' || line[start - 1] == '_'))
    start = line.find("step:", start + 1);
  if (start == std::string_view::npos) return figures;
  for (line.remove_prefix(start); !line.empty();) {
    const std::string_view pair = line.substr(0, line.find(" - "));
    line.remove_prefix(std::min(line.size(), pair.size() + 3));
    const std::size_t colon = pair.find(':');
    if (colon == std::string_view::npos) continue;
    std::string_view value = trim(pair.substr(colon + 1));
    if (value.starts_with("np.") || value.starts_with("tensor(")) value.remove_prefix(value.find('(') + 1);
    figures.add(trim(pair.substr(0, colon)), value);
  }
  return figures;
}

/// The fully asynchronous trainer numbers its lines by the version, and prints several for each.
class StepLines {
 public:
  explicit StepLines(int number) : number_(number) {}

  int number() const { return number_; }
  void add(const Figures& line) { figures_.add(line); }
  bool is_of_rl() const { return timer("gen").seconds.has_value(); }

  /// A line that was cut short lacks the last timer.
  bool is_ordinary() const {
    return timer("testing").seconds.value_or(0) <= 0 && timer("save_checkpoint").seconds.value_or(0) <= 0 &&
           figures_.find("rollouter/validate_time").value_or(0) <= 0 && timer("update_actor").seconds;
  }

  LoggedStep step() const {
    return {
        .number = number_,
        .prompts = lengths("prompt_length"),
        .responses = lengths("response_length"),
        .tokens =
            figures_.find("perf/total_num_tokens").value_or(figures_.find("total_num_tokens").value_or(0)),
        .turns = turns(),
        .mean_at_tools = timer("agent_loop/tool_calls/mean").seconds,
        .most_at_tools = timer("agent_loop/tool_calls/max").seconds,
        .filtered_groups = figures_.find("training/filter_groups/evicted_samples"),
        .surplus_groups = figures_.find("training/filter_groups/discarded_surplus_samples").value_or(0),
        .rounds = figures_.find("train/num_gen_batches"),
        .is_off_policy = is_off_policy(),
        .whole_step = whole_step(),
        .wait_for_batch = timer("gen"),
        .generate_in_background = generation(),
        .sync = sync(),
        .generate_baseline = timer("gen_max"),
        .reward = timer("reward"),
        .old_log_prob = timer("old_log_prob"),
        .ref_log_prob = timer("ref"),
        .values = timer("values"),
        .train_critic = timer("update_critic"),
        .train = timer("update_actor")};
  }

  LoggedUpdate update() const {
    return {lengths("prompt_length").mean + lengths("response_length").mean,
            timer("update_actor").seconds.value_or(0),
            figures_.find("perf/mfu/actor").value_or(figures_.find("mfu/actor").value_or(0))};
  }

 private:
  /// Older releases print `timing/` in place of `timing_s/`.
  Timer timer(std::string_view name) const {
    const std::optional<double> newer = figures_.find(fmt::format("timing_s/{}", name));
    return {name, newer ? newer : figures_.find(fmt::format("timing/{}", name))};
  }

  /// From 0.7.1 the fully asynchronous trainer's timer has the prefix twice.
  Timer sync() const {
    for (const std::string_view name : {"update_weights", "timing_s/param_sync", "param_sync"}) {
      if (const Timer found = timer(name); found.seconds) return found;
    }
    return timer("sync_rollout_weights");
  }

  /// Before 0.7.1 that trainer syncs after the step's timer has stopped.
  Timer whole_step() const {
    Timer step = timer("step");
    if (step.seconds) *step.seconds += timer("param_sync").seconds.value_or(0);
    return step;
  }

  /// A rollouter that never pauses counts the sync as active too: see fully_async_rollouter.py.
  Timer generation() const {
    constexpr std::string_view kActive = "fully_async/rollouter/active_time";
    const std::optional<double> active = figures_.find(kActive);
    const std::optional<double> version = figures_.find("fully_async/rollouter/version_time");
    if (!active || !version) return timer("generate_async");
    return {kActive, std::min(*active, *version - sync().seconds.value_or(0))};
  }

  bool is_off_policy() const {
    return figures_.find("fully_async/trainer/idle_ratio") || generation().seconds ||
           figures_.find("training/off_policy/trajectory_staleness_worst/max").value_or(0) > 0;
  }

  /// verl's clip ratio counts the sequences that fill the padded batch, whether or not they reach the cap.
  LoggedLengths lengths(const std::string& prefix) const {
    return {.mean = figures_.find(prefix + "/mean").value_or(0),
            .longest = figures_.find(prefix + "/max"),
            .share_at_longest = figures_.find(prefix + "/clip_ratio").value_or(0)};
  }

  /// The prompt and each tool's result count as turns too: see agent_loop/tool_agent_loop.py.
  ///   num_turns = 2 x the model's turns
  LoggedLengths turns() const {
    LoggedLengths turns = lengths(figures_.find("num_turns/mean") ? "num_turns" : "training/num_turns");
    turns.mean /= 2;
    if (turns.longest) *turns.longest /= 2;
    return turns;
  }

  int number_;
  Figures figures_;
};

std::vector<StepLines> lines_of_steps(std::string_view log) {
  std::vector<StepLines> steps;
  for (const std::string_view text : split(log, '\n')) {
    if (text.find("timing") == std::string_view::npos && text.find("rollouter/") == std::string_view::npos)
      continue;
    const Figures line = figures_in(text);
    const double number = line.find("step").value_or(-1);
    if (number < 0 || number > 1e9) continue;
    if (steps.empty() || steps.back().number() != static_cast<int>(number))
      steps.emplace_back(static_cast<int>(number));
    steps.back().add(line);
  }
  return steps;
}

}  // namespace

bool has_a_step(std::string_view log) {
  return std::ranges::any_of(split(log, '\n'), [](std::string_view line) {
    return !trim(line).starts_with('#') && std::ranges::any_of(lines_of_steps(line), &StepLines::is_of_rl);
  });
}

std::vector<LoggedUpdate> read_updates(const Source& source) {
  std::vector<LoggedUpdate> updates;
  for (const StepLines& lines : lines_of_steps(source.text)) {
    if (const LoggedUpdate update = lines.update();
        update.mean_length > 0 && update.seconds > 0 && update.mfu > 0)
      updates.push_back(update);
  }
  return updates;
}

RunLog read_steps(const Source& source) {
  std::vector<PrintedStep> printed;
  for (const StepLines& lines : lines_of_steps(source.text)) {
    if (lines.is_of_rl()) printed.push_back({lines.step(), lines.is_ordinary()});
  }
  return steady_steps(printed);
}

}  // namespace sim::verl
