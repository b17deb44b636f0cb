#include "models/workload/length_shape.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <boost/math/special_functions/erf.hpp>

namespace sim {
namespace {

Spreads spreads_of(const Lengths& lengths, Spreads usual, int count) {
  const Spreads spreads = lengths.spread ? Spreads{*lengths.spread, *lengths.spread} : usual;
  if (!lengths.at_max) return spreads;
  const double mean_over_max = lengths.mean / lengths.max;
  if (*lengths.at_max > 0) {
    const double spread = spread_for(mean_over_max, *lengths.at_max);
    return {spread, spread};
  }
  // That nothing was cut off says only that the tail is no heavier than this.
  const double most = spread_for(mean_over_max, std::min(0.5 / count, mean_over_max / 2));
  return {std::min(spreads.below, most), std::min(spreads.above, most)};
}

/// length = min(max, scale x exp(spread x z)), where z is a normal deviate, the spread is that of its side
/// of the median, and the scale gives the mean.
LengthPoints cut_log_normal(const Lengths& lengths, Spreads spreads) {
  const NormalSlices& slices = NormalSlices::fine();
  LengthPoints points(slices.size());
  double below = 0;
  double cut_off = 1;
  double scale = 0;
  for (int slice = 0; slice < slices.size(); ++slice) {
    const double z = slices.middle(slice);
    LengthPoint& point = points[slice];
    point = {std::exp((z < 0 ? spreads.below : spreads.above) * z), slices.probabilities()[slice]};
    below += point.tokens * point.probability;
    cut_off -= point.probability;
    // The mean is the least of these straight lines, so the scale is the greatest of their solutions.
    scale = std::max(scale, (lengths.mean - lengths.max * std::max(cut_off, 0.0)) / below);
  }
  for (LengthPoint& point : points) point.tokens = std::min<double>(lengths.max, scale * point.tokens);
  return points;
}

}  // namespace

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double normal_quantile(double probability) {
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, InDoubles());
}

NormalSlices::NormalSlices(double per_deviate) : per_deviate_(per_deviate) {
  const auto count = static_cast<int>((kHighest - kLowest) * per_deviate);
  double above = 1;
  for (int next = 1; next <= count; ++next) {
    const double beyond = next == count ? 0 : normal_below(-start(next));
    probabilities_.push_back(above - beyond);
    above = beyond;
  }
}

const NormalSlices& NormalSlices::coarse() {
  static const NormalSlices slices(8);
  return slices;
}

const NormalSlices& NormalSlices::fine() {
  static const NormalSlices slices(128);
  return slices;
}

int NormalSlices::slice_of(double z) const {
  return std::clamp(static_cast<int>((z - kLowest) * per_deviate_), 0, size() - 1);
}

LengthPoints in_slices(const LengthPoints& points, std::span<const double> probabilities) {
  LengthPoints slices(probabilities.size());
  // The tail comes first, so that its small probabilities are not lost in rounding.
  auto point = points.rbegin();
  double unused = point->probability;
  for (auto slice = std::ssize(slices) - 1; slice >= 0; --slice) {
    const double probability = probabilities[slice];
    double wanted = probability;
    double sum = 0;
    while (unused < wanted && point + 1 != points.rend()) {
      sum += unused * point->tokens;
      wanted -= unused;
      unused = (++point)->probability;
    }
    unused -= wanted;
    slices[slice] = {sum > 0 ? (sum + wanted * point->tokens) / probability : point->tokens, probability};
  }
  return slices;
}

double mean_of(const LengthPoints& points) {
  double sum = 0;
  for (const LengthPoint& point : points) sum += point.tokens * point.probability;
  return sum;
}

double spread_for(double mean_over_max, double at_max) {
  const double cut = -normal_quantile(at_max);
  double low = 0;
  double high = 6;
  for (int halving = 0; halving < 50; ++halving) {
    const double spread = (low + high) / 2;
    const double mean = at_max + std::exp(spread * (spread / 2 - cut)) * normal_below(cut - spread);
    (mean > mean_over_max ? low : high) = spread;
  }
  return (low + high) / 2;
}

LengthPoints points_of(const Lengths& lengths, Spreads usual, int count) {
  if (lengths.observed.empty()) return cut_log_normal(lengths, spreads_of(lengths, usual, count));
  LengthPoints observed;
  observed.reserve(lengths.observed.size());
  for (const int length : lengths.observed)
    observed.push_back({1.0 * length, 1 / static_cast<double>(lengths.observed.size())});
  return in_slices(observed, NormalSlices::fine().probabilities());
}

}  // namespace sim
