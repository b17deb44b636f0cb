#include "models/workload/sequences.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include <boost/math/special_functions/erf.hpp>
#include <boost/random/normal_distribution.hpp>

namespace sim {
namespace {

/// The factor that gives rising `shape` the wanted `sum` once each value is cut off at `max`.
double scale_for_sum(const std::vector<double>& shape, double sum, double max) {
  double below = 0;
  double scale = 0;
  for (std::size_t uncut = 1; uncut <= shape.size(); ++uncut) {
    below += shape[uncut - 1];
    // The sum is the least of these straight lines, so the scale is the greatest of their solutions.
    scale = std::max(scale, (sum - max * static_cast<double>(shape.size() - uncut)) / below);
  }
  return scale;
}

/// Gives the shortest of `sorted` to the lowest score, and so on.
std::vector<int> in_order_of(const std::vector<double>& scores, const std::vector<int>& sorted) {
  std::vector<std::pair<double, int>> ranking(scores.size());
  for (int i = 0; i < std::ssize(scores); ++i) ranking[i] = {scores[i], i};
  std::sort(ranking.begin(), ranking.end());
  std::vector<int> dealt(sorted.size());
  for (std::size_t rank = 0; rank < ranking.size(); ++rank) dealt[ranking[rank].second] = sorted[rank];
  return dealt;
}

/// A Gaussian copula: each score mixes a draw shared by its group with one of its own.
std::vector<int> deal_lengths(const std::optional<Lengths>& lengths, int groups, int group_size,
                              double correlation, std::mt19937_64& random) {
  if (!lengths || lengths->is_fixed()) return {lengths ? lengths->max : 0};
  boost::random::normal_distribution<double> normal;
  std::vector<double> scores;
  for (int group = 0; group < groups; ++group) {
    const double shared = std::sqrt(correlation) * normal(random);
    for (int i = 0; i < group_size; ++i)
      scores.push_back(shared + std::sqrt(1 - correlation) * normal(random));
  }
  return in_order_of(scores, stratified_lengths(*lengths, groups * group_size));
}

}  // namespace

double normal_quantile(double probability) {
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, InDoubles());
}

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double spread_of(const Lengths& lengths, int count) {
  if (!lengths.at_max) return lengths.spread;
  const double mean_over_max = lengths.mean / lengths.max;
  if (*lengths.at_max > 0) return spread_for(mean_over_max, *lengths.at_max);
  // That nothing was cut off says only that the tail is no heavier than this.
  return std::min(lengths.spread, spread_for(mean_over_max, std::min(0.5 / count, mean_over_max / 2)));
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

std::vector<int> stratified_lengths(const Lengths& lengths, int count) {
  std::vector<int> drawn(count, lengths.max);
  if (lengths.is_fixed()) return drawn;
  const auto middle_of_slice = [&](int i) { return (i + 0.5) / count; };
  if (!lengths.observed.empty()) {
    const auto observations = static_cast<double>(lengths.observed.size());
    for (int i = 0; i < count; ++i)
      drawn[i] = lengths.observed[static_cast<std::size_t>(middle_of_slice(i) * observations)];
    return drawn;
  }
  const double spread = spread_of(lengths, count);
  std::vector<double> shape(count);
  for (int i = 0; i < count; ++i) shape[i] = std::exp(spread * normal_quantile(middle_of_slice(i)));
  const double scale = scale_for_sum(shape, lengths.mean * count, lengths.max);
  for (int i = 0; i < count; ++i) {
    drawn[i] = static_cast<int>(std::lround(std::clamp<double>(scale * shape[i], 1, lengths.max)));
  }
  return drawn;
}

Sequences::Sequences(const Workload& workload, std::uint64_t seed) : workload_(workload) {
  if (workload.mean_sequence() == workload.longest_sequence() && workload.prompt_length &&
      workload.response_length) {
    prompts_ = {workload.prompt_length->max};
    responses_ = {workload.response_length->max};
    return;
  }
  if (workload.complete()) distribution_ = LengthDistribution(workload);
  std::mt19937_64 random(seed);
  prompts_ = deal_lengths(workload.prompt_length, workload.prompts, 1, 0, random);
  responses_ = deal_lengths(workload.response_length, workload.prompts, workload.samples_per_prompt,
                            workload.length_correlation, random);
}

}  // namespace sim
