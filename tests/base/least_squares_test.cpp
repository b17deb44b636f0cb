#include "sim/base/least_squares.h"

#include <cmath>
#include <limits>

#include <gmock/gmock.h>

namespace sim::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

/// Rosenbrock's valley has the cost 100 (y - x^2)^2 + (1 - x)^2. Its floor is y = x^2, and falls toward x
/// = 1.
LeastSquaresSolution descend_valley(double low_x, double high_x, const std::vector<double>& start) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  const auto residuals = [&](const std::vector<double>& point) {
    const double x = point[0];
    EXPECT_TRUE(low_x <= x && x <= high_x) << x;
    return std::vector{10 * (point[1] - x * x), 1 - x};
  };
  return solve_least_squares({residuals, {low_x, -kUnbounded}, {high_x, kUnbounded}}, start);
}

TEST(LeastSquares, FollowsACurvedValleyToItsEnd) {
  const auto [point, cost] = descend_valley(-5, 5, {-1.2, 1});
  EXPECT_THAT(point, ElementsAre(DoubleNear(1, 1e-6), DoubleNear(1, 1e-6)));
  EXPECT_NEAR(cost, 0, 1e-12);
}

TEST(LeastSquares, StopsAtABoundAndStillFitsTheOtherUnknown) {
  const auto [point, cost] = descend_valley(-5, 0.5, {-1.2, 1});
  EXPECT_THAT(point, ElementsAre(0.5, DoubleNear(0.25, 1e-6)));
  EXPECT_NEAR(cost, 0.25, 1e-9);
  EXPECT_THAT(descend_valley(2, 5, {4, 0}).point, ElementsAre(2, DoubleNear(4, 1e-6)));
}

TEST(LeastSquares, LeavesTheBoundThatItStartsOn) {
  EXPECT_THAT(descend_valley(-5, 2, {2, 4}).point, ElementsAre(DoubleNear(1, 1e-6), DoubleNear(1, 1e-6)));
}

TEST(LeastSquares, WithNoUnknownsGivesTheCost) {
  const auto residuals = [](const std::vector<double>&) { return std::vector{3.0, 4.0}; };
  EXPECT_EQ(solve_least_squares({residuals}, {}).cost, 25);
}

}  // namespace
}  // namespace sim::test
