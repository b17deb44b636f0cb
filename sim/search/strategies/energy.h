// The strategies mcmc and anneal share this Metropolis rule.
#pragma once

#include <cmath>

#include "sim/search/strategy.h"

namespace sim::search {

/// The energy is a log, so that a temperature is a share of the cost. A chain may pass through plans that do
/// not fit, at a price:
///   energy = log(cost), plus price + log(1 + overflow) if the plan overflows
inline double energy_of(const Score& score) {
  constexpr double kPriceOfAnyOverflow = 0.03;
  return std::log(score.cost) + (score.overflow > 0 ? kPriceOfAnyOverflow + std::log1p(score.overflow) : 0);
}

/// The next plan is accepted if its energy is at most this. Drawing the threshold first lets a bound reject a
/// plan without a replay. With u uniform between 0 and 1:
///   acceptable = energy - temperature x log(1 - u)
inline double acceptable_energy(double energy, double temperature, Worker& worker) {
  return energy - temperature * std::log1p(-worker.uniform());
}

}  // namespace sim::search
