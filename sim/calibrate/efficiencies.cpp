#include "sim/calibrate/efficiencies.h"

#include "scenarios/software/constants.h"
#include "sim/base/least_squares.h"
#include "sim/base/parallel.h"
#include "sim/base/text.h"

namespace sim {
namespace {

using Vector = std::vector<double>;

/// The degrees of freedom of each constant's prior.
constexpr double kFreedom = 3;
/// Host overheads differ tenfold between versions of an engine.
constexpr double kOverheadDeviation = 1.5;
/// A run's one time a phase cannot tell an overhead from a rate, and a wrong overhead spoils other layouts.
constexpr double kUnseenOverheadDeviation = 0.3;
/// A start at this shift has the constant at ten times its present value.
constexpr double kFarOff = 2.3;
/// Estimates have small jumps, so slopes are measured over a shift that is not tiny.
constexpr double kProbe = 0.03;
constexpr double kDescentTolerance = 0.005;
constexpr int kMostDescentSteps = 16;
/// A smaller change is not worth a line in the scenario.
constexpr double kLeastChange = 0.01;

/// A constant to fit. The solver sees its shift, which is log(value / present value).
struct Unknown {
  FittedConstant constant;
  double deviation = 0;  ///< The shift usually differs by this much between clusters and software versions.

  /// The prior is Student's t, since most constants are near their usual values and now and then one is far
  /// off. With v degrees of freedom, twice its negative log density is
  ///   surprise = (v + 1) x log(1 + (shift / deviation)^2 / v)
  double surprise_at(double shift) const {
    return (kFreedom + 1) * std::log1p(std::pow(shift / deviation, 2) / kFreedom);
  }
  double shift_to(double value) const { return std::log(value / constant.before); }
  double value_at(double shift) const {
    return std::clamp(constant.before * std::exp(shift), constant.definition->low, constant.definition->high);
  }
};

/// The constants that decide an RPC's time most, each with its deviation.
std::vector<std::pair<std::string_view, double>> constants_behind(const Rpc& rpc, Observed observed) {
  const double overhead =
      observed == Observed::steps_of_one_run ? kOverheadDeviation : kUnseenOverheadDeviation;
  std::vector<std::pair<std::string_view, double>> names{{"matmul_efficiency", 0.15}};
  if (rpc.type == RpcType::generate) {
    names.insert(names.end(), {{"step_overhead", overhead},
                               {"sequence_overhead", overhead},
                               {"generate_overhead", overhead},
                               {"sync_overhead", overhead}});
    if (!rpc.placement->cuda_graph) names.emplace_back("launch_overhead", overhead);
    if (!rpc.placement->cuda_graph && rpc.placement->tp > 1)
      names.emplace_back("collective_launch_overhead", overhead);
    return names;
  }
  names.insert(names.end(), {{"elementwise_passes", 0.3},
                             {"scale_up_efficiency", 0.2},
                             {"call_overhead", overhead},
                             {"micro_batch_overhead", overhead}});
  if (rpc.type == RpcType::train) names.emplace_back("backward_slowdown", 0.1);
  return names;
}

std::vector<Unknown> unknowns_of(const Scenario& scenario, Observed observed) {
  std::vector<Unknown> unknowns;
  for (const Rpc& rpc : scenario.rpcs) {
    if (!rpc.placement || rpc.placement->cost) continue;
    const Device& device = scenario.cluster.pool_of(rpc.placement->mesh.first_device()).device;
    const Constants constants = constants_of(scenario, device, rpc.placement->backend);
    for (const auto& [name, deviation] : constants_behind(rpc, observed)) {
      const ConstantDefinition& definition = find_constant(name);
      std::string owner(definition.scope == ConstantScope::framework ? scenario.framework->name
                                                                     : name_of(rpc.placement->backend));
      if (definition.scope == ConstantScope::device) owner = device.family.empty() ? "device" : device.family;
      const auto is_it = [&](const Unknown& known) {
        return known.constant.owner == owner && known.constant.definition == &definition;
      };
      if (const double value = definition.value_in(constants);
          value > 0 && std::none_of(unknowns.begin(), unknowns.end(), is_it))
        unknowns.push_back({{owner, &definition, value, value}, deviation});
    }
  }
  return unknowns;
}

/// Finds the most probable shifts, which are those with the least
///   cost = sum of the misfit's residuals^2 + sum of the unknowns' surprises
class Fit {
 public:
  Fit(std::vector<Unknown> unknowns, std::span<const Observation> observations, Observed observed,
      int threads)
      : unknowns_(std::move(unknowns)),
        observations_(observations),
        threads_(threads),
        misfit_(observations, observed, predicted_at(Vector(unknowns_.size()))) {}

  /// The cost has a valley for each overhead that may be the one that is far off, so each gets a start.
  std::vector<FittedConstant> run() const {
    auto [point, least] = descend_from(Vector(unknowns_.size()));
    for (std::size_t i = 0; i < unknowns_.size(); ++i) {
      Vector start(unknowns_.size());
      start[i] = unknowns_[i].shift_to(unknowns_[i].value_at(kFarOff));
      if (unknowns_[i].deviation < kOverheadDeviation || unknowns_[i].surprise_at(start[i]) > least) continue;
      if (auto [end, cost] = descend_from(start); cost < least) std::tie(point, least) = std::tie(end, cost);
    }
    for (double& shift : point) shift = std::abs(shift) < kLeastChange ? 0 : shift;
    std::vector<FittedConstant> constants = constants_at(point);
    std::erase_if(constants, [](const FittedConstant& one) { return one.after == one.before; });
    for (FittedConstant& one : constants)
      one.after =
          std::clamp(std::stod(fmt::format("{:.3g}", one.after)), one.definition->low, one.definition->high);
    return constants;
  }

 private:
  LeastSquaresSolution descend_from(const Vector& start) const {
    LeastSquaresProblem problem{.residuals = [this](const Vector& point) { return residuals_at(point); },
                                .probe = kProbe,
                                .tolerance = kDescentTolerance,
                                .most_steps = kMostDescentSteps};
    for (const Unknown& unknown : unknowns_) {
      problem.low.push_back(unknown.shift_to(unknown.constant.definition->low));
      problem.high.push_back(unknown.shift_to(unknown.constant.definition->high));
    }
    return solve_least_squares(problem, start);
  }

  std::vector<FittedConstant> constants_at(const Vector& point) const {
    std::vector<FittedConstant> constants;
    for (std::size_t i = 0; i < point.size(); ++i)
      constants.emplace_back(unknowns_[i].constant).after = unknowns_[i].value_at(point[i]);
    return constants;
  }

  std::vector<Vector> predicted_at(const Vector& point) const {
    const ConstantValues values = values_of(constants_at(point));
    std::vector<Vector> predicted(observations_.size());
    parallel_for(static_cast<int>(predicted.size()), threads_, [&](int index, int /*thread*/) {
      predicted[index] = predict(observations_[index], values);
    });
    return predicted;
  }

  /// The squares of these add up to the cost.
  Vector residuals_at(const Vector& point) const {
    Vector residuals = misfit_.residuals(predicted_at(point));
    for (std::size_t i = 0; i < point.size(); ++i)
      residuals.push_back(std::copysign(std::sqrt(unknowns_[i].surprise_at(point[i])), point[i]));
    return residuals;
  }

  std::vector<Unknown> unknowns_;
  std::span<const Observation> observations_;
  int threads_;
  Misfit misfit_;
};

}  // namespace

ConstantValues values_of(std::span<const FittedConstant> constants) {
  ConstantValues values;
  for (const FittedConstant& constant : constants)
    values[constant.owner][constant.definition->name] = constant.after;
  return values;
}

std::vector<FittedConstant> fit_efficiencies(const Scenario& scenario,
                                             std::span<const Observation> observations, Observed observed,
                                             int threads) {
  return Fit(unknowns_of(scenario, observed), observations, observed, threads).run();
}

}  // namespace sim
