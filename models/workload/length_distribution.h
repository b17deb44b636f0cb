// The lengths that a long run meets, as opposed to the few draws that time comes from. Memory is decided by
// the rare micro-batch, so it is worked out from these, and does not depend on the seed.
#pragma once

#include "models/workload/length_shape.h"

namespace sim {

/// The distribution of a sequence's tokens, as about a hundred points that lie ever closer toward its tail.
class LengthDistribution {
 public:
  LengthDistribution() = default;
  /// Prompts and responses are taken to be independent.
  LengthDistribution(const LengthPoints& prompts, const LengthPoints& responses);

  const LengthPoints& points() const { return points_; }
  double mean() const { return mean_of(points_); }
  /// Gives the distribution of those sequences that are among the longest `share` of all.
  LengthDistribution longest(double share) const;

  /// Gives the median tokens of the fullest among so many `groups`, at least one, each of so many
  /// `sequences`.
  double fullest_of(double groups, int sequences) const;
  /// Gives the chance that so many `sequences` have more than `tokens` together.
  double chance_of_more_than(double tokens, int sequences) const;

 private:
  LengthPoints points_;
};

}  // namespace sim
