// Measured times, and the scenarios that should predict them.
#pragma once

#include "scenarios/measured_cases.h"
#include "sim/calibrate/logged_workload.h"

namespace sim {

struct Phase {
  /// A stream's trainer may `wait` for groups. That is shown, and the fit takes it only as part of the step.
  enum class Kind : std::uint8_t { step, rpc, rpc_with_sync, sync, wait };

  std::string name;
  Kind kind = Kind::step;
  int rpc = 0;
  double seconds = 0;
  int repeats = 1;             ///< The RPC ran so many times in those seconds.
  std::vector<int> more_rpcs;  ///< The timer covers these too.
};

struct Observation {
  Scenario scenario;
  std::vector<Phase> phases;
};

/// Gives up to `most` of the steps, each at its own lengths and with the timers that the scenario has RPCs
/// for. Where generation is simulated request by request, a step's lengths do not tell its time. Then the
/// steps have only the trainer's timers, and one more observation has the means of the rest.
std::vector<Observation> observe_steps(const Scenario& scenario, std::span<const LoggedStep> steps,
                                       std::size_t most);
/// The seconds of a step in which the trainer neither waits, syncs, nor runs one of the scenario's RPCs.
double time_outside_rpcs(const Scenario& scenario, const LoggedStep& step);

/// Whether the log shows generation running ahead of training, and the scenario does not.
bool is_ahead_only_in_the_log(const Scenario& scenario, std::span<const LoggedStep> steps);

/// Nothing for a run that failed or has no times. Throws InvalidInput.
std::optional<Observation> observe_case(const MeasuredCase& run);

}  // namespace sim
