// The distribution of a prompt's or a response's length, as points on a grid of normal deviates.
#pragma once

#include <span>
#include <vector>

#include "models/workload/workload.h"

namespace sim {

struct LengthPoint {
  double tokens = 0;
  double probability = 0;
};
/// In rising order of tokens.
using LengthPoints = std::vector<LengthPoint>;

/// Gives the chance that a normal deviate is below `z`.
double normal_below(double z);
/// This is its inverse.
double normal_quantile(double probability);

/// Slices of the normal distribution that are equally wide in deviates, so that they grow ever rarer toward
/// the tail. Beyond the last lies one sequence in a billion.
class NormalSlices {
 public:
  /// Sums and maxima of lengths are worked out on these,
  static const NormalSlices& coarse();
  /// and single lengths are drawn from these.
  static const NormalSlices& fine();

  int size() const { return static_cast<int>(probabilities_.size()); }
  std::span<const double> probabilities() const { return probabilities_; }
  double start(int slice) const { return kLowest + slice / per_deviate_; }
  double middle(int slice) const { return kLowest + (slice + 0.5) / per_deviate_; }
  int slice_of(double z) const;

 private:
  static constexpr double kLowest = -4;
  static constexpr double kHighest = 6;

  explicit NormalSlices(double per_deviate);

  double per_deviate_;
  std::vector<double> probabilities_;
};

/// Merges `points` into slices of the given `probabilities`, each at the mean of what falls into it.
LengthPoints in_slices(const LengthPoints& points, std::span<const double> probabilities);
double mean_of(const LengthPoints& points);

/// The deviation of log length at which a share `at_max` is cut off and the mean is `mean_over_max` of the
/// cap.
double spread_for(double mean_over_max, double at_max);

/// Gives a point for each fine slice. A step has `count` of these lengths, which must not be fixed. The
/// `usual` spreads apply where the lengths give none.
LengthPoints points_of(const Lengths& lengths, Spreads usual, int count);

}  // namespace sim
