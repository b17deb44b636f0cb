// What a job's log says of its steps, in terms that belong to no framework.
#pragma once

#include "scenarios/frameworks/framework.h"
#include "sim/base/document/diagnostics.h"

namespace sim {

/// The lengths of a step's prompts or responses, in tokens.
struct LoggedLengths {
  double mean = 0;  ///< It is 0 if the log does not tell.
  std::optional<double> longest;
  double share_at_longest = 0;  ///< The share of the sequences that are as long as the longest.
};

struct Timer {
  std::string_view name;          ///< The log's own, for messages.
  std::optional<double> seconds;  ///< It is absent if the log has no such timer.
};

struct LoggedStep {
  int number = 0;
  LoggedLengths prompts;
  LoggedLengths responses;
  double tokens = 0;  ///< Of all prompts and responses. It is 0 if the log does not tell.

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
};

struct RunLog {
  std::vector<LoggedStep> steps;  ///< The ordinary steps, in order.
  /// The count of the other steps: the first after each start, and those that validate or save a checkpoint.
  int left_out = 0;
  const Framework* framework = nullptr;  ///< read_log sets this to the framework whose reader it used.
};

/// Reads a log with the framework's reader. A scenario need not name the framework that ran it, so where the
/// framework has no reader, the log may be of any that has one. Throws InvalidInput if it finds no ordinary
/// step.
RunLog read_log(const Framework& framework, const std::shared_ptr<const Source>& source);

}  // namespace sim
