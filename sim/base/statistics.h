#pragma once

#include <cmath>
#include <numeric>
#include <span>

namespace sim {

/// There must be a value.
inline double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Gives the sample's standard deviation, which is exactly 0 for values that are all equal.
inline double deviation_of(std::span<const double> values) {
  if (values.size() < 2) return 0;
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value - values.front();
    squares += (value - values.front()) * (value - values.front());
  }
  const auto count = static_cast<double>(values.size());
  return std::sqrt(std::max(0.0, squares - sum * sum / count) / (count - 1));
}

}  // namespace sim
