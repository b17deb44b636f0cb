// The dicts that slime and miles print in each step: "perf N:" from the generator and from the trainer, and
// "rollout N:". See observability/rollout_metrics.py and train_metric_utils.py.
#include "scenarios/frameworks/common/log.h"

#include <set>

#include "scenarios/frameworks/slime/slime.h"
#include "sim/base/text.h"

namespace sim::slime {
namespace {

struct PrintedDict {
  std::string_view kind;  ///< This is the word before the number, such as "perf".
  int number = 0;
  Figures figures;
};

/// Reads "perf 3: {'perf/a': 1.5, 'b': np.float64(2.0)}", which may follow any prefix.
std::optional<PrintedDict> dict_in(std::string_view line) {
  const std::size_t colon = line.find(": {'");
  const std::size_t space = line.rfind(' ', colon);
  if (colon == std::string_view::npos || space == std::string_view::npos) return std::nullopt;
  const std::string_view digits = line.substr(space + 1, colon - space - 1);
  if (digits.empty() || digits.size() > 8 || !all_digits(digits)) return std::nullopt;
  const std::string_view before = line.substr(0, space);
  PrintedDict dict{before.substr(before.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1),
                   std::stoi(std::string(digits))};
  const std::vector<std::string_view> pieces = split(line.substr(colon), '\'');
  for (std::size_t key = 1; key + 1 < pieces.size(); ++key) {
    std::string_view value = pieces[key + 1];
    if (!value.starts_with(": ")) continue;
    value.remove_prefix(value.starts_with(": np.") ? value.find('(') + 1 : 2);
    dict.figures.add(pieces[key], value);
  }
  return dict;
}

class StepFigures {
 public:
  StepFigures(const Figures& figures, bool only_collects)
      : figures_(figures), only_collects_(only_collects) {}

  bool saves() const { return timer("save_model").seconds.has_value(); }

  LoggedStep step(int number) const {
    LoggedStep step{
        .number = number,
        .responses = {.mean = figures_.find("rollout/response_len/mean").value_or(0),
                      .longest = figures_.find("rollout/response_len/max"),
                      .share_at_longest = either("rollout/truncated_ratio", "rollout/truncated")},
        .tokens = figures_.find("perf/actor_train_tok_per_s").value_or(0) * seconds("actor_train"),
        .whole_step = {"step", seconds("train_wait") + seconds("train")},
        .wait_for_batch = timer("rollout"),
        .sync = timer("update_weights"),
        .old_log_prob = timer("log_probs"),
        .ref_log_prob = timer("ref_log_probs"),
        // An RPC's time includes the moves of its model, which have timers of their own.
        .train = {"actor_train", seconds("actor_train") + seconds("wake_up") + seconds("sleep")}};
    // The trainer's mean includes the results of tools, and the generator's does not.
    if (const std::optional<double> response = figures_.find("rollout/response_lengths")) {
      step.responses.mean = *response;
      step.prompts = {.mean = std::max(0.0, figures_.find("rollout/total_lengths").value_or(0) - *response),
                      .is_rough = true};
      if (step.responses.longest < response) step.responses.longest.reset();
    }
    if (!only_collects_) step.generate_in_background = timer("rollout");
    // In a synchronous job the trainer waits for all of the generation, and more.
    step.is_off_policy = only_collects_ || seconds("train_wait") < seconds("rollout");
    if (step.is_off_policy || !step.wait_for_batch.seconds)
      step.wait_for_batch = {"train_wait", std::max(0.0, seconds("train_wait") - seconds("update_weights") -
                                                             seconds("wake_up") - seconds("sleep"))};
    return step;
  }

 private:
  Timer timer(std::string_view name) const {
    return {name, figures_.find(fmt::format("perf/{}_time", name))};
  }
  double seconds(std::string_view name) const { return timer(name).seconds.value_or(0); }
  double either(std::string_view key, std::string_view older) const {
    return figures_.find(key).value_or(figures_.find(older).value_or(0));
  }

  const Figures& figures_;
  bool only_collects_;  ///< The generator's timer then covers only the wait for a worker that runs all the
                        ///< time.
};

}  // namespace

RunLog read_steps(const Source& source) {
  const bool only_collects = source.text.find("fully-async rollout") != std::string::npos;
  std::map<int, Figures> pending;
  std::set<int> evaluated;
  std::vector<int> numbers;
  std::vector<Figures> trained;
  for (const std::string_view line : split(source.text, '\n')) {
    const std::optional<PrintedDict> dict = dict_in(line);
    // The evaluation that is numbered 0 comes before all training.
    if (dict && dict->kind == "eval" && dict->number > 0) evaluated.insert(dict->number);
    if (!dict || (dict->kind != "perf" && dict->kind != "rollout")) continue;
    pending[dict->number].add(dict->figures);
    // The trainer's line ends a step, but Ray may deliver another of its lines later.
    if (!numbers.empty() && numbers.back() == dict->number) {
      trained.back().add(dict->figures);
    } else if (dict->figures.find("perf/actor_train_time")) {
      numbers.push_back(dict->number);
      trained.push_back(pending[dict->number]);
    } else {
      continue;
    }
    pending.erase(dict->number);
  }
  std::vector<PrintedStep> printed;
  for (std::size_t i = 0; i < trained.size(); ++i) {
    // A save or an evaluation follows a step's line, so its time falls in the next one.
    const StepFigures figures(trained[i], only_collects);
    printed.push_back({figures.step(numbers[i]), !figures.saves() && !evaluated.contains(numbers[i] - 1)});
  }
  return steady_steps(printed);
}

}  // namespace sim::slime
