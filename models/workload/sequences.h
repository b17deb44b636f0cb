// A length for every sequence of some steps. An RPC's time is its mean over them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/workload/length_distribution.h"

namespace sim {

/// The lengths of one step. The samples of one prompt are neighbours.
struct Draw {
  int samples_per_prompt = 1;
  // A fixed length is stored once.
  std::vector<int> prompts;
  std::vector<int> responses;

  int prompt_of(int sequence) const { return sequence / samples_per_prompt; }
  int prompt_length(int sequence) const { return prompts[prompts.size() == 1 ? 0 : prompt_of(sequence)]; }
  int response_length(int sequence) const { return responses[responses.size() == 1 ? 0 : sequence]; }
  int length(int sequence) const { return prompt_length(sequence) + response_length(sequence); }
};

/// The seed decides only which sequence of which draw gets which length.
class Sequences {
 public:
  Sequences(const Workload& episodes, std::uint64_t seed);

  /// Gives one of so many `parts` of a step, whose sequences have these `lengths`.
  Sequences as_fetched(const Draw& lengths, int parts) const;

  /// It is flattened.
  const Workload& workload() const { return workload_; }
  /// It is empty if all are alike.
  const LengthDistribution& distribution() const { return distribution_; }
  /// Of one step.
  int size() const { return static_cast<int>(workload_.sequences()); }
  bool all_alike() const { return many_draws_.empty(); }

  /// These suffice for what depends on the sum of many lengths, as a pass does. A large batch has one.
  std::span<const Draw> few_draws() const { return few_draws_; }
  /// These also get the longest response right, which generation waits for.
  std::span<const Draw> many_draws() const { return all_alike() ? few_draws_ : many_draws_; }
  /// The standard deviation of a step's tokens, as a share of their mean.
  double token_deviation() const { return token_deviation_; }

 private:
  Sequences() = default;

  Workload workload_;
  LengthDistribution distribution_;
  std::vector<Draw> few_draws_;
  std::vector<Draw> many_draws_;
  double token_deviation_ = 0;
};

}  // namespace sim
