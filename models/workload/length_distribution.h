// The lengths that a long run meets, as opposed to the one draw that a replay uses. Memory is decided by the
// rare micro-batch, so it is worked out from these, and does not depend on the seed.
#pragma once

#include <vector>

#include "models/workload/workload.h"

namespace sim {

/// The distribution of a sequence's tokens, as about a hundred points that lie ever closer toward its tail.
class LengthDistribution {
 public:
  struct Point {
    double tokens = 0;
    double probability = 0;
  };

  LengthDistribution() = default;
  /// Prompts and responses are taken to be independent. `workload` must be complete.
  explicit LengthDistribution(const Workload& workload);

  /// In rising order.
  const std::vector<Point>& points() const { return points_; }
  double mean() const;
  /// Gives the distribution of those sequences that are among the longest `share` of all.
  LengthDistribution longest(double share) const;

  /// Gives the median tokens of the fullest among so many `groups`, at least one, each of so many
  /// `sequences`.
  double fullest_of(double groups, int sequences) const;
  /// Gives the chance that so many `sequences` have more than `tokens` together.
  double chance_of_more_than(double tokens, int sequences) const;

 private:
  std::vector<Point> points_;
};

}  // namespace sim
