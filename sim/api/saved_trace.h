// Traces as commands read them.
#pragma once

#include "analysis/rollouts.h"
#include "sim/api/input.h"
#include "sim/plan/money.h"
#include "sim/plan/result.h"

namespace sim::api {

/// The figures by which runs are compared, in seconds and bytes. Any may be missing from a saved result.
struct RunFigures {
  struct OfRpc {
    std::string name;
    std::optional<double> time;
    std::optional<double> sync;
  };

  bool fits = false;
  std::optional<double> step;
  std::optional<double> gpu_hours;
  std::optional<double> tokens_per_gpu_second;
  std::optional<double> peak;
  std::optional<double> headroom;
  std::vector<OfRpc> rpcs;
  std::optional<Confidence> confidence;
  Spending spending;
  std::vector<std::string> caveats;
};

RunFigures figures_of(const Scenario& scenario, const Result& result);

/// A trace, with the scenario and the result that are saved in it.
struct SavedTrace {
  Trace trace;
  Node scenario;
  RunFigures figures;
  FiguresByRpc rollouts;
};

/// `bytes` were read from `input`. Throws BadValue.
SavedTrace open_trace(const Input& input, std::string_view bytes);

/// Tells whether `path` is an HDF5 file that is not a trace. It reads only the start of the file.
bool holds_other_hdf5_data(const std::filesystem::path& path);

/// Calls `read`, and puts the input's name in front of the BadValue that it throws.
template <class Read>
auto reading(const Input& input, Read read) {
  try {
    return read();
  } catch (const BadValue& error) {
    throw BadValue("{} {}", input.is_standard_input() ? "standard input" : printable(input.name()),
                   error.what());
  }
}

}  // namespace sim::api
