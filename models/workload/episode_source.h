// An endless supply of lengths for episodes. Each kind has a generator of its own, so that a change in the
// order of events does not change which group gets which lengths.
#pragma once

#include "models/workload/draws.h"

namespace sim {

/// Draws several steps at a time, as draw_lengths does, and hands them out one by one.
class LengthSupply {
 public:
  LengthSupply(const Lengths& lengths, const LengthGroups& groups, std::uint64_t seed);
  int next();

 private:
  int fixed_;
  LengthGroups groups_;
  LengthPoints points_;  ///< It is empty for a fixed length.
  std::mt19937_64 random_;
  std::vector<int> left_;
};

class EpisodeSource {
 public:
  /// The workload must be complete.
  EpisodeSource(const Workload& workload, std::uint64_t seed);

  // These are for a group,
  int next_prompt() { return prompts_.next(); }
  bool next_is_filtered();
  // these for each of its samples,
  int next_response() { return responses_.next(); }
  int next_turns() { return turns_.next(); }
  // and these for a tool call.
  int next_tool_length() { return tool_lengths_.next(); }
  Duration next_tool_time();

 private:
  double filtered_;
  Duration longest_call_;
  std::mt19937_64 random_;
  LengthSupply prompts_;
  LengthSupply responses_;
  LengthSupply turns_;
  LengthSupply tool_lengths_;
  LengthSupply tool_times_;
};

}  // namespace sim
