#include "sim/base/least_squares.h"

#include <stdexcept>

#include <unsupported/Eigen/LevenbergMarquardt>

namespace sim {
namespace {

Eigen::VectorXd to_eigen(const std::vector<double>& values) {
  return Eigen::VectorXd::Map(values.data(), std::ssize(values));
}

/// Eigen's solver knows no bounds, so this shows it the residuals at the nearest point within them.
class BoundedResiduals : public Eigen::DenseFunctor<double> {
 public:
  BoundedResiduals(const LeastSquaresProblem& problem, const std::vector<double>& start)
      : problem_(problem), low_(to_eigen(problem.low)), high_(to_eigen(problem.high)) {
    at(to_eigen(start));
  }

  Eigen::VectorXd within_bounds(const Eigen::VectorXd& x) const { return x.cwiseMax(low_).cwiseMin(high_); }

  // Eigen calls the next three by these names.
  Eigen::Index values() const { return last_residuals_.size(); }

  int operator()(const Eigen::VectorXd& x, Eigen::VectorXd& residuals) {
    residuals = at(x);
    return 0;
  }

  /// Column i of the Jacobian is (r(x + h e_i) - r(x)) / h. It is zero for an unknown that the descent
  /// presses against a bound, so that the step is worked out for the others alone.
  int df(const Eigen::VectorXd& x, Eigen::MatrixXd& jacobian) {
    const Eigen::VectorXd residuals = at(x);
    for (Eigen::Index i = 0; i < x.size(); ++i) {
      const double h = x[i] + problem_.probe <= high_[i] ? problem_.probe : -problem_.probe;
      jacobian.col(i) = (at(x + h * Eigen::VectorXd::Unit(x.size(), i)) - residuals) / h;
      const double gradient = jacobian.col(i).dot(residuals);
      if (gradient > 0 ? x[i] <= low_[i] : x[i] >= high_[i]) jacobian.col(i).setZero();
    }
    return 0;
  }

 private:
  /// The solver asks for slopes where it last asked for residuals, so the last answer is kept.
  const Eigen::VectorXd& at(const Eigen::VectorXd& x) {
    const Eigen::VectorXd inside = within_bounds(x);
    if (std::vector<double> point(inside.begin(), inside.end()); point != last_point_) {
      last_residuals_ = to_eigen(problem_.residuals(point));
      last_point_ = std::move(point);
    }
    return last_residuals_;
  }

  const LeastSquaresProblem& problem_;
  Eigen::VectorXd low_;
  Eigen::VectorXd high_;
  std::vector<double> last_point_;
  Eigen::VectorXd last_residuals_;
};

}  // namespace

LeastSquaresSolution solve_least_squares(const LeastSquaresProblem& problem,
                                         const std::vector<double>& start) {
  if (start.empty()) return {start, to_eigen(problem.residuals(start)).squaredNorm()};
  BoundedResiduals residuals(problem, start);
  Eigen::VectorXd x = residuals.within_bounds(to_eigen(start));

  Eigen::LevenbergMarquardt<BoundedResiduals> solver(residuals);
  solver.setFtol(problem.tolerance);
  solver.setExternalScaling(true);
  solver.diag().setOnes(x.size());
  // The first step is at most factor x |x| long, or factor from the origin. This makes that 1.
  solver.setFactor(x.norm() > 0 ? 1 / x.norm() : 1);
  if (solver.minimizeInit(x) == Eigen::LevenbergMarquardtSpace::ImproperInputParameters)
    throw std::logic_error("least squares needs at least as many residuals as unknowns");
  for (int step = 0; step < problem.most_steps; ++step) {
    const double before = solver.fvec().squaredNorm();
    const bool goes_on = solver.minimizeOneStep(x) == Eigen::LevenbergMarquardtSpace::Running;
    x = residuals.within_bounds(x);
    if (!goes_on || solver.fvec().squaredNorm() > (1 - problem.tolerance) * before) break;
  }
  return {{x.begin(), x.end()}, solver.fvec().squaredNorm()};
}

}  // namespace sim
