// What a run of a streaming job leaves behind, for its result, timeline and trace.
#pragma once

#include "analysis/trace/trace.h"
#include "sim/engine/dispatcher.h"

namespace sim {

struct StreamRun {
  int rpc = 0;
  /// Each starts as an earlier one ends. A step may have several of the stream, which never overlap.
  std::vector<Instance> instances;
  std::vector<EpisodeRow> episodes;  ///< If there are too many, these are the first.
  std::int64_t samples_started = 0;

  // A group's age is the version that trains it, less the one that started it.
  double mean_age = 0;
  int max_age = 0;
  // These are shares of all the tokens generated.
  double recomputed_share = 0;
  double wasted_share = 0;
  Seconds trainer_wait{};  ///< In a steady step, the trainer is free and has no groups for this long.
  double idle_share = 0;   ///< The mean replica has no work, or is stopped, for this share of a steady step.
};

}  // namespace sim
