// Nonlinear least squares within bounds, for a few unknowns and residuals that are costly to compute.
#pragma once

#include <functional>
#include <vector>

namespace sim {

/// Asks for the x between `low` and `high` with the least cost(x) = sum of residuals(x)[k]^2. The unknowns
/// should share one scale, on which 1 is a long step, as logs do.
struct LeastSquaresProblem {
  /// It is called only within the bounds, and returns at least as many residuals as there are unknowns.
  std::function<std::vector<double>(const std::vector<double>&)> residuals;
  std::vector<double> low;  ///< A bound may be infinite.
  std::vector<double> high;
  double probe = 1e-6;      ///< Slopes are measured over this distance, which every range must hold twice.
  double tolerance = 1e-9;  ///< The descent ends once a step gains less than this share of the cost.
  int most_steps = 100;
};

struct LeastSquaresSolution {
  std::vector<double> point;
  double cost = 0;
};

/// Descends from `start` to a local minimum, by the Levenberg-Marquardt method.
LeastSquaresSolution solve_least_squares(const LeastSquaresProblem& problem,
                                         const std::vector<double>& start);

}  // namespace sim
