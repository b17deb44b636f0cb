// What a job's log says of its steps, in terms that belong to no framework.
#pragma once

#include <map>

#include "scenarios/frameworks/framework.h"
#include "sim/base/document/diagnostics.h"

namespace sim {

/// The lengths of a step's prompts or responses, in tokens.
struct LoggedLengths {
  double mean = 0;  ///< It is 0 if the log does not tell.
  std::optional<double> longest;
  double share_at_longest = 0;  ///< The share of the sequences that are as long as the longest.
  /// The longest is only worked out from other figures, so it may pass the cap, and its share is unknown.
  bool is_rough = false;
};

struct Timer {
  std::string_view name;          ///< The log's own, for messages.
  std::optional<double> seconds;  ///< It is absent if the log has no such timer.
};

struct LoggedStep {
  int number = 0;
  LoggedLengths prompts;
  LoggedLengths responses;  ///< They include the tools' results.
  double tokens = 0;        ///< Of all prompts and responses. It is 0 if the log does not tell.
  LoggedLengths turns;      ///< These are the model's, in an episode.
  // The seconds that an episode spends in all its tool calls.
  std::optional<double> mean_at_tools;
  std::optional<double> most_at_tools;
  std::optional<double> filtered_groups;
  double surplus_groups = 0;     ///< They passed the filter, but the batch was full.
  std::optional<double> rounds;  ///< Generation ran so many times.
  bool is_off_policy = false;    ///< Whether the log shows that generation ran ahead of training.

  // A step reaches from one sync to the next, and each timer is the sum over its fetches.
  Timer whole_step;
  /// How long the trainer waited for its batch. On-policy that is the time of generation, and it includes the
  /// sync unless the sync has a timer.
  Timer wait_for_batch;
  /// How long generation took while it ran beside training.
  Timer generate_in_background;
  Timer sync;
  // Each of these times the RPC that has its name in Roles.
  Timer generate_baseline;
  Timer reward;
  Timer old_log_prob;
  Timer ref_log_prob;
  Timer values;
  Timer train_critic;
  Timer train;
  // Where those have no timers of their own, each of these covers several.
  Timer all_scoring;   ///< It covers reward, old_log_prob, ref_log_prob and values.
  Timer all_training;  ///< It covers train_critic and train.
};

struct RunLog {
  std::vector<LoggedStep> steps;  ///< The ordinary steps, in order.
  /// The count of the other steps: the first after each start, and those that validate or save a checkpoint.
  int left_out = 0;
  const Framework* framework = nullptr;  ///< read_log sets this to the framework whose reader it used.
};

/// The figures that a log prints of one step, by their keys, which refer to its text.
class Figures {
 public:
  /// Passes over a `value` that starts with no finite number. The first value of a key stays.
  void add(std::string_view key, std::string_view value);
  void add(const Figures& more) { values_.insert(more.values_.begin(), more.values_.end()); }
  std::optional<double> find(std::string_view key) const;
  /// Of the first key that ends so.
  std::optional<double> find_by_end(std::string_view end) const;

 private:
  std::map<std::string_view, double> values_;
};

struct PrintedStep {
  LoggedStep step;
  bool is_ordinary = true;  ///< Whether it only trained, and its figures are whole.
};

/// Leaves out the steps that warm up or are not ordinary.
RunLog steady_steps(std::span<const PrintedStep> printed);

/// Reads a log with the framework's reader. A scenario need not name the framework that ran it, so failing
/// that, the log may be of any that has a reader. Throws InvalidInput if it finds no ordinary step.
RunLog read_log(const Framework& framework, const std::shared_ptr<const Source>& source);

}  // namespace sim
