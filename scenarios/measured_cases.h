// Measured runs, each with the scenario that describes it. The form is in docs/accuracy.md.
#pragma once

#include <optional>

#include "scenarios/scenario.h"
#include "sim/base/document/node.h"

namespace sim {

struct Measurement {
  bool fits = true;
  std::string problem;               ///< The kind that the run failed with, if known.
  std::vector<std::string> refused;  ///< Words of the error, if the scenario is illegal.
  std::optional<double> step_seconds;
  bool order_only = false;  ///< The step time only ranks the case within its group.
  std::vector<std::pair<std::string, double>> rpc_seconds;
  std::vector<std::string> with_sync;  ///< RPCs whose timer covers their sync too.
  std::optional<double> allocated_gib;
  std::optional<double> reserved_gib;
  std::optional<double> kv_cache_gib;
};

struct MeasuredCase {
  std::string id;
  std::string group;  ///< Cases of one group are plans for the same job.
  std::string source;
  Measurement measured;
  Position measured_at;
  Node scenario;
};

/// `document` is a list of cases. Throws InvalidInput.
std::vector<MeasuredCase> read_measured_cases(const Node& document);

/// The index of an RPC that `run` has a figure for. Throws InvalidInput.
int rpc_named(const std::string& name, const Scenario& scenario, const MeasuredCase& run);

}  // namespace sim
