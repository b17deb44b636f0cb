// The lines of Timer in train/utils/utils.py, and the figures that trainer.logger=console adds after a step.
#include "scenarios/frameworks/common/log.h"

#include <charconv>
#include <utility>

#include "scenarios/frameworks/skyrl/skyrl.h"
#include "sim/base/text.h"

namespace sim::skyrl {
namespace {

/// A step whose timers add up to this much more than itself ran some of them at once.
constexpr double kLeastOverlap = 1.02;

/// Gives what follows `mark` in the line.
std::optional<std::string_view> after(std::string_view line, std::string_view mark) {
  const std::size_t at = line.find(mark);
  return at == std::string_view::npos ? std::nullopt : std::optional(line.substr(at + mark.size()));
}

struct StepRecord {
  int number = 0;
  int rounds = 0;  ///< Resampling ends the timer of the step and starts it again.
  bool is_ordinary = true;
  std::map<std::string_view, double> seconds;
  Figures figures;

  Timer timer(std::string_view name) const {
    const auto found = seconds.find(name);
    return {name, found == seconds.end() ? std::nullopt : std::optional(found->second)};
  }

  LoggedStep step(bool is_asynchronous) const {
    LoggedStep step{.number = number,
                    .responses = {.mean = figures.find("generate/avg_num_tokens").value_or(0),
                                  .longest = figures.find("generate/max_num_tokens"),
                                  .is_rough = true},
                    .mean_at_tools = figures.find("generate/trajectory_time_env_mean"),
                    .most_at_tools = figures.find("generate/trajectory_time_env_max"),
                    .filtered_groups = figures.find("async/num_groups_dropped"),
                    .whole_step = timer("step"),
                    .wait_for_batch = timer("wait_for_generation_buffer"),
                    .sync = timer("sync_weights"),
                    .train_critic = timer("critic_train"),
                    .train = timer("policy_train"),
                    .all_scoring = timer("fwd_logprobs_values_reward")};
    const double whole = step.whole_step.seconds.value_or(0);
    const double busy = step.all_scoring.seconds.value_or(0) + step.sync.seconds.value_or(0) +
                        timer("train_critic_and_policy").seconds.value_or(0);
    const Timer generate = timer("generate");
    step.is_off_policy = is_asynchronous || step.wait_for_batch.seconds.has_value() ||
                         busy + generate.seconds.value_or(0) > kLeastOverlap * whole;
    if (!step.is_off_policy) {
      step.wait_for_batch = generate;
      step.rounds = rounds;
    } else if (!step.wait_for_batch.seconds) {
      step.generate_in_background = generate;
      step.wait_for_batch = {"step", std::max(0.0, whole - busy)};
    }
    return step;
  }
};

/// The timers carry no number, so steps are counted from each start of the job.
class StepCollector {
 public:
  void add_line(std::string_view line) {
    if (after(line, "Started: 'step'")) is_in_a_step_ = true;
    const std::optional<std::string_view> finished = after(line, "Finished: '");
    const std::optional<std::string_view> cost = after(line, "', time cost: ");
    if (finished && cost) {
      Figures one;
      one.add("", *cost);
      if (one.find("") >= 0) add_timer(finished->substr(0, finished->find('\'')), *one.find(""));
    } else if (!records_.empty() && counted_ > 0) {
      add_figure(line, records_.back());
    }
  }

  RunLog log() const {
    std::vector<PrintedStep> printed;
    printed.reserve(records_.size());
    for (const StepRecord& record : records_)
      printed.push_back({record.step(is_asynchronous_), record.is_ordinary});
    return steady_steps(printed);
  }

 private:
  void add_timer(std::string_view name, double seconds) {
    if (name == "init_weight_sync_state") {
      open_ = {};
      counted_ = 0;
    }
    // Only the asynchronous trainers give their first sync this name.
    is_asynchronous_ |= name == "sync_weights_to_inference_engines";
    // Their engines go on generating while the job evaluates, which shortens the next step.
    if (name.starts_with("save_") || name == "eval" || name == "update_ref_with_policy")
      open_.is_ordinary &= !is_in_a_step_ && !is_asynchronous_;
    if (name == "sync_weights" && !open_.seconds.contains("train_critic_and_policy")) return;
    open_.seconds[name] += seconds;
    if (name != "step") return;
    is_in_a_step_ = false;
    ++open_.rounds;
    if (!open_.seconds.contains("train_critic_and_policy")) return;
    open_.number = ++counted_;
    records_.push_back(std::exchange(open_, {}));
  }

  /// Reads "Step 12:", and the lines of the dict below it, whose floats are in quotes.
  void add_figure(std::string_view line, StepRecord& record) {
    if (const std::optional<std::string_view> heading = after(line, " - Step ")) {
      int number = 0;
      std::from_chars(heading->data(), heading->data() + heading->size(), number);
      if (number > 0 && number < 1'000'000'000) record.number = counted_ = number;
    }
    const std::optional<std::string_view> key = after(line, "'");
    if (const std::optional<std::string_view> value = key ? after(*key, "': ") : std::nullopt)
      record.figures.add(key->substr(0, key->find('\'')), value->substr(value->starts_with('\'') ? 1 : 0));
  }

  std::vector<StepRecord> records_;
  StepRecord open_;
  int counted_ = 0;
  bool is_in_a_step_ = false;
  bool is_asynchronous_ = false;
};

}  // namespace

RunLog read_steps(const Source& source) {
  StepCollector collector;
  for (const std::string_view line : split(source.text, '\n')) collector.add_line(line);
  return collector.log();
}

}  // namespace sim::skyrl
