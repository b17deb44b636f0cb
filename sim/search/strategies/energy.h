// The Metropolis rule, as mcmc and anneal share it.
#pragma once

#include <cmath>

#include "sim/search/strategy.h"

namespace sim::search {

/// The log of the cost, so that a temperature is a share of it. A chain may pass through plans that do not
/// fit, at a price.
inline double energy_of(const Score& score) {
  constexpr double kPriceOfAnyOverflow = 0.03;
  return std::log(score.cost) + (score.overflow > 0 ? kPriceOfAnyOverflow + std::log1p(score.overflow) : 0);
}

/// The next plan is accepted if its energy is at most this. Drawing it first lets a bound reject a plan
/// unreplayed.
inline double acceptable_energy(double energy, double temperature, Worker& worker) {
  return energy - temperature * std::log1p(-worker.uniform());
}

}  // namespace sim::search
