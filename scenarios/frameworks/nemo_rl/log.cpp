// What NeMo RL prints after each step: see algorithms/grpo.py, ppo.py, single_controller.py, and
// print_performance_metrics in algorithms/utils.py.
#include "scenarios/frameworks/common/log.h"

#include <cmath>

#include "scenarios/frameworks/nemo_rl/nemo_rl.h"
#include "sim/base/text.h"

namespace sim::nemo_rl {
namespace {

constexpr std::string_view kTotal = "Total step time";

/// What was printed from one banner to the next.
struct StepReport {
  std::optional<double> number;
  Figures figures;
  int rounds = 0;  ///< Dynamic sampling generates so many times under one number.
  bool validates = false;

  bool is_timed() const { return figures.find(kTotal).has_value(); }
};

/// Gives the rest of the line after `words`.
std::optional<std::string_view> text_after(std::string_view words, std::string_view line) {
  const std::size_t found = line.find(words);
  return found == std::string_view::npos ? std::nullopt : std::optional(line.substr(found + words.size()));
}

std::optional<double> number_in(std::string_view text) {
  Figures figures;
  figures.add("", text);
  return figures.find("");
}

std::vector<StepReport> reports_in(std::string_view text) {
  std::vector<StepReport> reports(1);
  for (const std::string_view line : split(text, '\n')) {
    std::optional<std::string_view> item = text_after("• ", line);
    if (!item && line.find("- E2E (") != std::string_view::npos)
      item = text_after("- ", line.substr(line.find("- E2E (")));
    if (const auto banner = text_after("===== Step ", line)) {
      if (reports.back().is_timed() || reports.back().number != number_in(*banner)) reports.emplace_back();
      reports.back().number = number_in(*banner);
    } else if (item && item->find(": ") != std::string_view::npos) {
      const std::size_t colon = item->find(": ");
      reports.back().figures.add(item->substr(0, colon), item->substr(colon + 2));
    } else if (const auto batch = text_after("Generating responses for batch of size ", line)) {
      reports.back().figures.add("batch", *batch);
      ++reports.back().rounds;
    } else if (text_after("Starting validation at step ", line)) {
      reports.back().validates = true;
    } else if (const auto closing = text_after("train step ", line);
               closing && text_after("trainer_v=", line)) {
      // The single controller has no banner, and numbers a step after its timers.
      reports.back().number = number_in(*closing);
      reports.emplace_back();
    }
  }
  return reports;
}

class StepReader {
 public:
  explicit StepReader(const StepReport& report) : report_(report), figures_(report.figures) {}

  LoggedStep step() const {
    const bool is_asynchronous = figures_.find("exposed_generation").has_value();
    LoggedStep step{
        .number = static_cast<int>(*report_.number),
        .is_off_policy = figures_.find("Avg Trajectory Age").value_or(0) > 0 ||
                         figures_.find("Avg Trajectory Age (gen-version)").value_or(0) > 0,
        .whole_step = timer(kTotal),
        .wait_for_batch = timer(is_asynchronous ? "exposed_generation" : "generation"),
        .sync = first_timer({"weight_sync", "prepare_for_generation/total", "prepare_for_generation"}),
        .train_critic = with_loading("value_training", "value_training_prep"),
        .train = with_loading("policy_training", "training_prep")};
    step.all_scoring = with_loading("policy_and_reference_logprobs", "logprob_inference_prep");
    if (step.all_scoring.seconds) *step.all_scoring.seconds += figures_.find("value_inference").value_or(0);
    if (resamples()) step.rounds = report_.rounds;
    add_lengths(step);
    return step;
  }

 private:
  bool resamples() const { return figures_.find("Avg Filtered Reward").has_value(); }
  Timer timer(std::string_view name) const { return {name, figures_.find(name)}; }

  Timer first_timer(std::initializer_list<std::string_view> names) const {
    const auto* found =
        std::ranges::find_if(names, [&](std::string_view name) { return figures_.find(name).has_value(); });
    return timer(found != names.end() ? *found : *names.begin());
  }

  /// An RPC's time includes the loading of its model, which has a timer of its own.
  Timer with_loading(std::string_view name, std::string_view loading) const {
    Timer own = timer(name);
    if (own.seconds) *own.seconds += figures_.find(loading).value_or(0);
    return own;
  }

  /// Only means are printed, and the prompts show only in the rate of all tokens.
  ///   mean prompt = tokens a second x seconds / sequences - mean response
  void add_lengths(LoggedStep& step) const {
    const double seconds = *step.whole_step.seconds;
    const double tokens = figures_.find("E2E (Tokens/sec)").value_or(0) * seconds;
    const double by_rate = figures_.find("E2E (Samples/sec)").value_or(0) * seconds;
    const double sequences = resamples() ? by_rate : figures_.find("batch").value_or(std::round(by_rate));
    const double each = sequences > 0 ? tokens / sequences : 0;
    // The total has the environment's answers too, and under NeMo Gym even the prompt.
    const double generated = figures_.find("Mean Generation Length").value_or(0);
    const double total = figures_.find("Mean Total Tokens per Sample").value_or(generated);
    const double response = each > 0 && each - total < 1 && !resamples() ? generated : total;
    step.responses = {.mean = response, .is_rough = true};
    // The lengths are of all that was generated, and the rate is of what passed the filter.
    if (resamples() || response <= 0 || each - response < 1) return;
    step.prompts = {.mean = each - response, .is_rough = true};
    step.tokens = tokens;
  }

  const StepReport& report_;
  const Figures& figures_;
};

}  // namespace

RunLog read_steps(const Source& source) {
  std::vector<PrintedStep> printed;
  bool has_fresh_weights = false;
  for (const StepReport& report : reports_in(source.text)) {
    if (!report.is_timed() || report.number.value_or(-1) < 0 || report.number > 1e9) continue;
    const LoggedStep step = StepReader(report).step();
    printed.push_back({step, step.train.seconds && !report.validates && !has_fresh_weights &&
                                 !report.figures.find("checkpointing")});
    // A validation syncs the engines, so the next step of a batch job does not.
    has_fresh_weights = report.validates && !report.figures.find("exposed_generation");
  }
  return steady_steps(printed);
}

}  // namespace sim::nemo_rl
