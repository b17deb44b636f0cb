#pragma once

#include <span>
#include <vector>

namespace sim {

/// Stands in for the estimates while a fit searches. A time is mostly a sum of parts that each grow with one
/// factor, such as an overhead or the inverse of an efficiency:
///   time = time at the anchor + the sum over factors of slope x (factor - factor at the anchor)
class LinearTimes {
 public:
  /// These are seconds for each phase of each observation.
  using Times = std::vector<std::vector<double>>;

  /// Every slope starts at zero.
  LinearTimes(std::vector<double> factors, const Times& times);

  /// `times` are those with the factor `index` moved from the anchor to `value`.
  void measure_slopes(std::size_t index, double value, const Times& times);
  Times at(std::span<const double> factors) const;
  /// Makes this the anchor, and corrects the slopes so that the last anchor stays right too. Gives the
  /// largest share by which a time was missed.
  double move_to(std::vector<double> factors, const Times& times);

 private:
  struct Line {
    double time = 0;
    std::vector<double> slopes;
  };

  double unbounded(const Line& line, std::span<const double> factors) const;

  std::vector<double> anchor_;
  std::vector<std::vector<Line>> lines_;
};

}  // namespace sim
