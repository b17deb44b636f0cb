#include "sim/calibrate/linear_times.h"

#include <algorithm>
#include <cmath>

namespace sim {
namespace {

/// Far from the anchor a line can fall below zero, where a time has no log.
constexpr double kLeastShareOfAnchor = 0.01;

}  // namespace

LinearTimes::LinearTimes(std::vector<double> factors, const Times& times) : anchor_(std::move(factors)) {
  for (const std::vector<double>& phases : times) {
    std::vector<Line>& lines = lines_.emplace_back();
    for (const double time : phases) lines.push_back({time, std::vector<double>(anchor_.size())});
  }
}

void LinearTimes::measure_slopes(std::size_t index, double value, const Times& times) {
  for (std::size_t row = 0; row < times.size(); ++row) {
    for (std::size_t phase = 0; phase < times[row].size(); ++phase) {
      Line& line = lines_[row][phase];
      line.slopes[index] = (times[row][phase] - line.time) / (value - anchor_[index]);
    }
  }
}

double LinearTimes::unbounded(const Line& line, std::span<const double> factors) const {
  double time = line.time;
  for (std::size_t i = 0; i < factors.size(); ++i) time += line.slopes[i] * (factors[i] - anchor_[i]);
  return time;
}

LinearTimes::Times LinearTimes::at(std::span<const double> factors) const {
  Times times(lines_.size());
  for (std::size_t row = 0; row < times.size(); ++row) {
    for (const Line& line : lines_[row])
      times[row].push_back(std::max(unbounded(line, factors), kLeastShareOfAnchor * line.time));
  }
  return times;
}

/// This is Broyden's update, weighted so that a slope of zero stays zero. With d the move of each factor:
///   slope += miss x |slope| x d / the sum over factors of |slope| x d^2
double LinearTimes::move_to(std::vector<double> factors, const Times& times) {
  double worst = 0;
  for (std::size_t row = 0; row < times.size(); ++row) {
    for (std::size_t phase = 0; phase < times[row].size(); ++phase) {
      Line& line = lines_[row][phase];
      const double miss = times[row][phase] - unbounded(line, factors);
      double sum = 0;
      for (std::size_t i = 0; i < factors.size(); ++i)
        sum += std::abs(line.slopes[i]) * std::pow(factors[i] - anchor_[i], 2);
      for (std::size_t i = 0; i < factors.size() && sum > 0; ++i)
        line.slopes[i] += miss * std::abs(line.slopes[i]) * (factors[i] - anchor_[i]) / sum;
      line.time = times[row][phase];
      if (line.time > 0) worst = std::max(worst, std::abs(miss) / line.time);
    }
  }
  anchor_ = std::move(factors);
  return worst;
}

}  // namespace sim
