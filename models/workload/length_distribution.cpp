#include "models/workload/length_distribution.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include <boost/math/tools/minima.hpp>

namespace sim {
namespace {

LengthPoints coarsened(const LengthPoints& points) {
  const NormalSlices& slices = NormalSlices::coarse();
  return std::ssize(points) > slices.size() ? in_slices(points, slices.probabilities()) : points;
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

LengthDistribution::LengthDistribution(const LengthPoints& prompts, const LengthPoints& responses) {
  const LengthPoints coarse_responses = coarsened(responses);
  for (const LengthPoint& prompt : coarsened(prompts)) {
    for (const LengthPoint& response : coarse_responses)
      points_.push_back({prompt.tokens + response.tokens, prompt.probability * response.probability});
  }
  std::sort(points_.begin(), points_.end(),
            [](const LengthPoint& a, const LengthPoint& b) { return a.tokens < b.tokens; });
  points_ = coarsened(points_);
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
    for (const LengthPoint& point : points_)
      moment += point.probability * std::exp(t * (point.tokens - most));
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
  for (const LengthPoint& point : points_) {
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
