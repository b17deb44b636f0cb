// How sure a predicted step is. docs/time.md explains it.
#pragma once

#include "sim/plan/evaluator.h"

namespace sim {

struct Confidence {
  // The real job's mean step lies between these four times in five.
  Seconds low{};
  Seconds high{};
  /// Another plan of this job must differ by this share of the faster one for their order to be trusted.
  double least_trusted_difference = 0;
  std::string note;  ///< It says why the range is narrower or wider than usual, if it is.

  bool is_exact() const { return low == high; }
};

/// `step` is that of the plan that `evaluator` has loaded.
Confidence confidence_in(Seconds step, Evaluator& evaluator);

/// Whether two times or costs are less than `least_difference` apart, as a share of the smaller.
inline bool too_close_to_trust(double a, double b, double least_difference) {
  return std::max(a, b) < (1 + least_difference) * std::min(a, b);
}

/// Gives the least trusted difference between two jobs whose errors are not shared, from the ratio of each
/// one's high to its low.
double least_trusted_between_jobs(double high_over_low, double other_high_over_low);

}  // namespace sim
