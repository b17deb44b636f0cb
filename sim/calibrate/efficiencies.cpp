#include "sim/calibrate/efficiencies.h"

#include <numeric>

#include "sim/base/parallel.h"
#include "sim/base/text.h"

namespace sim {
namespace {

using Vector = std::vector<double>;

constexpr int kRounds = 16;
constexpr double kFreedom = 3;
/// Host overheads differ tenfold between versions of an engine.
constexpr double kOverheadDeviation = 1.5;
/// A run's one time a phase cannot tell an overhead from a rate, and a wrong overhead spoils other layouts.
constexpr double kUnseenOverheadDeviation = 0.3;
constexpr double kFarOff = 2.3;
constexpr double kProbe = 0.03;
constexpr double kLongestStride = 0.7;
/// A smaller change is not worth a line in the scenario.
constexpr double kLeastChange = 0.01;

struct Unknown {
  FittedConstant constant;
  double deviation = 0;  ///< Of its log, between one cluster and software version and another.

  // Student's t: most constants are near their usual values, and now and then one is far off.
  double surprise_at(double shift) const {
    return (kFreedom + 1) * std::log1p(std::pow(shift / deviation, 2) / kFreedom);
  }
  double stiffness_at(double shift) const {
    return (kFreedom + 1) / (kFreedom * deviation * deviation + shift * shift);
  }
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
    const Constants constants =
        resolve_constants(device, rpc.placement->backend, scenario.framework->name, scenario.calibration);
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

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// A point has the log of each constant over its present value.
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
    auto [least, point] = descend_from(Vector(unknowns_.size()));
    for (std::size_t i = 0; i < unknowns_.size(); ++i) {
      Vector start(unknowns_.size());
      start[i] = std::log(unknowns_[i].value_at(kFarOff) / unknowns_[i].constant.before);
      if (unknowns_[i].deviation < kOverheadDeviation || unknowns_[i].surprise_at(start[i]) > least) continue;
      if (auto [found, end] = descend_from(start); found < least)
        std::tie(least, point) = std::tie(found, end);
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
  /// Gauss-Newton, with shorter strides wherever a full one does not help. Returns the cost and the point.
  std::pair<double, Vector> descend_from(Vector point) const {
    Vector errors = errors_at(point);
    for (int round = 0; round < kRounds; ++round) {
      const Vector stride = best_stride(point, errors);
      const double before = cost(point, errors);
      for (const double share : {1.0, 0.4, 0.1}) {
        Vector next = point;
        for (std::size_t i = 0; i < next.size(); ++i) next[i] += share * stride[i];
        Vector next_errors = errors_at(next);
        if (cost(next, next_errors) >= before) continue;
        point = std::move(next);
        errors = std::move(next_errors);
        break;
      }
      if (cost(point, errors) > 0.995 * before) break;
    }
    return {cost(point, errors), point};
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

  Vector errors_at(const Vector& point) const { return misfit_.residuals(predicted_at(point)); }

  double cost(const Vector& point, const Vector& errors) const {
    double cost = dot(errors, errors);
    for (std::size_t i = 0; i < point.size(); ++i) cost += unknowns_[i].surprise_at(point[i]);
    return cost;
  }

  /// The minimum of the linearised cost within the ranges, one coordinate at a time.
  Vector best_stride(const Vector& point, Vector errors) const {
    constexpr int kSweeps = 2000;
    std::vector<Vector> slopes;
    for (std::size_t i = 0; i < point.size(); ++i) {
      const double probe = unknowns_[i].value_at(point[i] + kProbe) < unknowns_[i].constant.definition->high
                               ? kProbe
                               : -kProbe;
      Vector moved = point;
      moved[i] += probe;
      Vector& slope = slopes.emplace_back(errors_at(moved));
      for (std::size_t k = 0; k < slope.size(); ++k) slope[k] = (slope[k] - errors[k]) / probe;
    }
    Vector stride(point.size());
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (std::size_t i = 0; i < point.size(); ++i) {
        const double stiffness = unknowns_[i].stiffness_at(point[i]);
        const double free = stride[i] - (dot(slopes[i], errors) + stiffness * (point[i] + stride[i])) /
                                            (dot(slopes[i], slopes[i]) + stiffness);
        const double allowed =
            std::log(unknowns_[i].value_at(point[i] + std::clamp(free, -kLongestStride, kLongestStride)) /
                     unknowns_[i].constant.before) -
            point[i];
        for (std::size_t k = 0; k < errors.size(); ++k) errors[k] += (allowed - stride[i]) * slopes[i][k];
        stride[i] = allowed;
      }
    }
    return stride;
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
