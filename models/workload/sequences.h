// A length for every sequence of a step.
#pragma once

#include <cstdint>
#include <vector>

#include "models/workload/length_distribution.h"

namespace sim {

/// `count` lengths in rising order, one from each equally likely slice of the distribution, so that their
/// mean and their tail do not depend on luck. Summary figures are fitted by a log-normal cut off at `max`.
std::vector<int> stratified_lengths(const Lengths& lengths, int count);

/// The deviation of log length at which a share `at_max` is cut off and the mean is `mean_over_max` of the
/// cap.
double spread_for(double mean_over_max, double at_max);

/// Gives the deviation of log length with which `count` of these lengths are drawn.
double spread_of(const Lengths& lengths, int count);
/// Gives the chance that a normal deviate is below `z`.
double normal_below(double z);
/// This is its inverse.
double normal_quantile(double probability);

/// The samples of one prompt are neighbours. The seed decides only which sequence gets which length.
class Sequences {
 public:
  /// `workload` must be complete.
  Sequences(const Workload& workload, std::uint64_t seed);

  const Workload& workload() const { return workload_; }
  /// It is empty if all are alike.
  const LengthDistribution& distribution() const { return distribution_; }
  int size() const { return static_cast<int>(workload_.sequences()); }
  bool all_alike() const { return prompts_.size() == 1 && responses_.size() == 1; }
  int prompt_of(int sequence) const { return sequence / workload_.samples_per_prompt; }
  int prompt_length(int sequence) const { return prompts_[prompts_.size() == 1 ? 0 : prompt_of(sequence)]; }
  int response_length(int sequence) const { return responses_[responses_.size() == 1 ? 0 : sequence]; }
  int length(int sequence) const { return prompt_length(sequence) + response_length(sequence); }

 private:
  Workload workload_;
  LengthDistribution distribution_;
  // A fixed length is stored once.
  std::vector<int> prompts_;
  std::vector<int> responses_;
};

}  // namespace sim
