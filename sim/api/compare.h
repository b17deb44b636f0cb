#pragma once

#include "sim/api/input.h"
#include "sim/plan/confidence.h"
#include "sim/study/differences.h"

namespace sim::api {

struct CompareOptions {
  std::vector<Input> inputs;           ///< Each is a scenario or a trace.
  std::vector<std::string> overrides;  ///< They apply to every scenario.
};

struct ComparedInput {
  std::string name;
  bool fits = false;
  std::optional<Confidence> confidence;  ///< A trace of the first release has none.
  /// Its step must differ from the first input's by this share, for their order to be trusted.
  std::optional<double> least_trusted_difference;
  bool too_small_to_trust = false;
};

struct ComparedFigure {
  enum class Unit : std::uint8_t { seconds, long_seconds, bytes, number };

  std::string key;    ///< It is the figure's path in the JSON of a run.
  std::string label;  ///< It names the figure for people.
  Unit unit = Unit::number;
  std::vector<std::optional<double>> values;  ///< There is one for each input.
};

struct CompareResult {
  std::vector<ComparedInput> inputs;
  std::vector<ComparedFigure> figures;
  std::vector<Difference> differences;

  bool any_fits() const;
  Node json() const;
};

/// Puts scenarios and traces side by side.
CompareResult compare(const CompareOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
