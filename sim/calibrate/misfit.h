// How far predictions are from what was observed, in units of what chance would explain.
#pragma once

#include "sim/calibrate/observation.h"

namespace sim {

enum class Observed : std::uint8_t { steps_of_one_run, separate_runs };

/// The steps of a run share the model's error in a phase, and differ by little else than their lengths. So
/// the mean error counts once, and each step's departure from it counts against that phase's own scatter.
/// This is what tells a fixed cost from a cost per token.
class Misfit {
 public:
  /// `predicted` has the seconds of each phase of each observation, by any reasonable constants.
  Misfit(std::span<const Observation> observations, Observed observed,
         std::span<const std::vector<double>> predicted);

  /// The squares of the residuals add up to twice the negative log-likelihood.
  std::vector<double> residuals(std::span<const std::vector<double>> predicted) const;

 private:
  struct Sample {
    std::size_t observation = 0;
    std::size_t phase = 0;
    double log_seconds = 0;
  };
  struct Series {
    std::vector<Sample> samples;
    double shared_error = 0;
    double scatter = 0;
  };

  static double scatter_of(const Series& series, std::span<const std::vector<double>> predicted);

  std::vector<Series> series_;
};

}  // namespace sim
