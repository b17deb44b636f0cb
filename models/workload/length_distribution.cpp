#include "models/workload/length_distribution.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include <boost/math/tools/minima.hpp>

#include "models/workload/sequences.h"

namespace sim {
namespace {

using Points = std::vector<LengthDistribution::Point>;

// Slices are equally wide in normal deviates. Beyond the last lies one sequence in a billion.
constexpr double kLowestDeviate = -4;
constexpr double kSliceWidth = 0.125;
constexpr int kSlices = 80;

double middle_of_slice(int slice) { return kLowestDeviate + (slice + 0.5) * kSliceWidth; }

const std::vector<double>& slice_probabilities() {
  static const std::vector<double> probabilities = [] {
    std::vector<double> all;
    double above = 1;
    for (int slice = 1; slice <= kSlices; ++slice) {
      const double beyond = slice == kSlices ? 0 : normal_below(-kLowestDeviate - slice * kSliceWidth);
      all.push_back(above - beyond);
      above = beyond;
    }
    return all;
  }();
  return probabilities;
}

/// Merges rising `points` into the slices, each at the mean of what falls into it.
Points in_slices(const Points& points) {
  Points slices(kSlices);
  // The tail comes first, so that its small probabilities are not lost in rounding.
  auto point = points.rbegin();
  double unused = point->probability;
  for (int slice = kSlices - 1; slice >= 0; --slice) {
    const double probability = slice_probabilities()[slice];
    double wanted = probability;
    double sum = 0;
    while (unused < wanted && point + 1 != points.rend()) {
      sum += unused * point->tokens;
      wanted -= unused;
      unused = (++point)->probability;
    }
    unused -= wanted;
    slices[slice] = {(sum + wanted * point->tokens) / probability, probability};
  }
  return slices;
}

/// length = min(max, scale x exp(spread x z)), where z is a normal deviate and the scale gives the mean.
Points cut_log_normal(const Lengths& lengths, int count) {
  const double spread = spread_of(lengths, count);
  Points points;
  double below = 0;
  double cut_off = 1;
  double scale = 0;
  for (int slice = 0; slice < kSlices; ++slice) {
    const auto& point = points.emplace_back(
        LengthDistribution::Point{std::exp(spread * middle_of_slice(slice)), slice_probabilities()[slice]});
    below += point.tokens * point.probability;
    cut_off -= point.probability;
    // The mean is the least of these straight lines, so the scale is the greatest of their solutions.
    scale = std::max(scale, (lengths.mean - lengths.max * std::max(cut_off, 0.0)) / below);
  }
  for (auto& point : points) point.tokens = std::min<double>(lengths.max, scale * point.tokens);
  return points;
}

Points points_of(const Lengths& lengths, int count) {
  if (lengths.is_fixed()) return {{lengths.mean, 1}};
  if (lengths.observed.empty()) return cut_log_normal(lengths, count);
  Points observed;
  observed.reserve(lengths.observed.size());
  for (const int length : lengths.observed)
    observed.push_back({1.0 * length, 1 / static_cast<double>(lengths.observed.size())});
  return in_slices(observed);
}

/// The probabilities of a sum at each whole number of grid cells. The last entry holds all that lies beyond.
std::vector<double> convolved(std::span<const double> a, std::span<const double> b) {
  const std::size_t beyond = a.size() - 1;
  std::vector<double> sum(a.size());
  double overflowing = 0;
  for (std::size_t i = 0; i <= beyond; ++i) {
    overflowing += b[beyond - i];
    if (a[i] == 0) continue;
    for (std::size_t j = 0; i + j < beyond; ++j) sum[i + j] += a[i] * b[j];
    sum[beyond] += a[i] * overflowing;
  }
  return sum;
}

}  // namespace

LengthDistribution::LengthDistribution(const Workload& workload) {
  const Points prompts = points_of(*workload.prompt_length, workload.prompts);
  const Points responses = points_of(*workload.response_length, static_cast<int>(workload.sequences()));
  for (const Point& prompt : prompts) {
    for (const Point& response : responses)
      points_.push_back({prompt.tokens + response.tokens, prompt.probability * response.probability});
  }
  if (points_.size() <= kSlices) return;
  std::sort(points_.begin(), points_.end(),
            [](const Point& a, const Point& b) { return a.tokens < b.tokens; });
  points_ = in_slices(points_);
}

double LengthDistribution::mean() const {
  double sum = 0;
  for (const Point& point : points_) sum += point.tokens * point.probability;
  return sum;
}

LengthDistribution LengthDistribution::longest(double share) const {
  LengthDistribution tail;
  double wanted = share;
  for (auto point = points_.rbegin(); point != points_.rend() && wanted > 0; ++point) {
    tail.points_.push_back({point->tokens, std::min(wanted, point->probability) / share});
    wanted -= point->probability;
  }
  std::reverse(tail.points_.begin(), tail.points_.end());
  return tail;
}

/// The fullest of n groups is below its median if each is, so that median is the quantile at 2^(-1/n) of one
/// group. With z the normal deviate of that quantile, the saddlepoint approximation gives
///   tokens = the least over t > 0 of (z^2 / 2 + sequences x ln E[exp(t x length)]) / t.
/// This is exact for normal lengths, and never falls as the groups, the sequences or the lengths grow.
double LengthDistribution::fullest_of(double groups, int sequences) const {
  const double most = points_.back().tokens;
  if (points_.front().tokens == most) return sequences * most;
  const double z = normal_quantile(std::exp2(-1 / groups));
  const auto bound = [&](double log_t) {
    const double t = std::exp(log_t) / most;
    double moment = 0;
    for (const Point& point : points_) moment += point.probability * std::exp(t * (point.tokens - most));
    return sequences * most + (z * z / 2 + sequences * std::log(moment)) / t;
  };
  constexpr int kBits = 20;
  return std::min(sequences * most, boost::math::tools::brent_find_minima(bound, -8.0, 12.0, kBits).second);
}

/// The lengths are convolved on a grid from 0 to `tokens`, by repeated doubling. A length is shared between
/// its two nearest cells, which keeps its mean.
double LengthDistribution::chance_of_more_than(double tokens, int sequences) const {
  if (sequences * points_.back().tokens <= tokens) return 0;
  if (sequences * points_.front().tokens > tokens) return 1;
  const int cells = std::clamp(16 * sequences, 512, 4096);
  std::vector<double> doubled(cells + 1);
  for (const Point& point : points_) {
    const double place = std::min<double>(cells, point.tokens / tokens * (cells - 0.5));
    const int lower = std::min(static_cast<int>(place), cells - 1);
    doubled[lower] += point.probability * (lower + 1 - place);
    doubled[lower + 1] += point.probability * (place - lower);
  }
  std::vector<double> sum{1};
  sum.resize(doubled.size());
  for (int left = sequences; left > 0; left /= 2) {
    if (left % 2 == 1) sum = convolved(sum, doubled);
    if (left > 1) doubled = convolved(doubled, doubled);
  }
  return std::min(1.0, sum.back());
}

}  // namespace sim
