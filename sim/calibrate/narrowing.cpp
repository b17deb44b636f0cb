#include "sim/calibrate/narrowing.h"

#include <boost/math/distributions/students_t.hpp>

#include "sim/calibrate/efficiencies.h"

namespace sim {
namespace {

/// A few steps can agree by chance, so this share is taken as the scatter of so many further ones.
constexpr double kAssumedScatter = 0.04;
constexpr double kAssumedSteps = 2;
/// It is assumed that later steps drift from the ones that were seen by this share, four times in five.
constexpr double kDrift = 0.03;

/// Gives the error of the mean of n steps that holds four times in five. With v = n - 1 + kAssumedSteps:
///   scatter^2 = (the sum of (step / mean - 1)^2 + kAssumedSteps x kAssumedScatter^2) / v
///   error^2 = (t(0.9, v) x scatter)^2 / n + kDrift^2
double error_of_mean(std::span<const double> steps, double mean) {
  const auto count = static_cast<double>(steps.size());
  const double freedom = count - 1 + kAssumedSteps;
  double squares = kAssumedSteps * kAssumedScatter * kAssumedScatter;
  for (const double step : steps) squares += std::pow(step / mean - 1, 2);
  const double deviations = boost::math::quantile(boost::math::students_t(freedom), 0.9);
  return std::hypot(deviations * std::sqrt(squares / freedom / count), kDrift);
}

}  // namespace

ConstantValues narrowing_constants(const Scenario& scenario, Seconds predicted,
                                   std::span<const double> measured) {
  const double mean =
      std::accumulate(measured.begin(), measured.end(), 0.0) / static_cast<double>(measured.size());
  const double error = error_of_mean(measured, mean);
  // The range reaches by that error beyond both the measured mean and the prediction.
  const double misfit = std::log(mean / predicted.count());
  ConstantValues values;
  const auto set = [&](const std::string& owner, const std::string& name, double value) {
    values[owner][name] = std::min(std::stod(fmt::format("{:.4g}", value)), find_constant(name).high);
  };
  const std::string framework(scenario.framework->name);
  set(framework, "calibrated_error_below", error + std::max(0.0, -misfit));
  set(framework, "calibrated_error_above", error + std::max(0.0, misfit));
  for (const Rpc& rpc : scenario.rpcs) {
    if (!rpc.placement || rpc.placement->cost) continue;
    const Device& device = scenario.cluster.pool_of(rpc.placement->mesh.first_device()).device;
    set(owner_of(device), "calibrated_step", predicted.count());
  }
  return values;
}

}  // namespace sim
