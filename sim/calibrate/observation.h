// Measured times, and the scenarios that should predict them.
#pragma once

#include "models/workload/draws.h"
#include "scenarios/frameworks/common/log.h"
#include "scenarios/measured_cases.h"
#include "scenarios/scenario.h"

namespace sim {

struct Phase {
  enum class Kind : std::uint8_t { step, rpc, rpc_with_sync, sync };

  std::string name;
  Kind kind = Kind::step;
  int rpc = 0;
  double seconds = 0;
};

struct Observation {
  Scenario scenario;
  std::vector<Phase> phases;
};

/// Fits one distribution to the prompts or the responses of all these steps, which have `sequences` each. It
/// keeps `cap`, unless the log goes beyond it. It returns nothing if the log has no such lengths.
std::optional<Lengths> logged_lengths(std::span<const LoggedStep> steps, LoggedLengths LoggedStep::*which,
                                      int cap, const LengthGroups& groups);

/// `scenario` at the step's own lengths, and the timers that it has RPCs for.
Observation observe_step(const Scenario& scenario, const LoggedStep& step);
/// Seconds of a synchronous step that are in none of those timers.
double time_outside_rpcs(const Observation& observation);

/// Nothing for a run that failed or has no times. Throws InvalidInput.
std::optional<Observation> observe_case(const MeasuredCase& run);

}  // namespace sim
