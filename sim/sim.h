// Runs a scenario from C++. It needs only the standard library. Link against the CMake target sim::sim.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace sim {

/// The scenario cannot be used. what() has every error, each with its place and its cause.
class ScenarioError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The members are the JSON fields of the same names.
struct Prediction {
  bool fits = false;
  double step_s = 0;
  double makespan_s = 0;
  std::int64_t peak_bytes = 0;
  std::int64_t headroom_bytes = 0;
  std::string json;  ///< All that `sim run --json` prints.
  std::vector<std::string> warnings;
};

// Each of `overrides` is a `--set` assignment. Both write no file, throw ScenarioError, and may run on many
// threads at once.
Prediction run_scenario_file(const std::filesystem::path& path,
                             const std::vector<std::string>& overrides = {});
/// Paths in `yaml` start from the current folder.
Prediction run_scenario_text(std::string_view yaml, const std::vector<std::string>& overrides = {});

}  // namespace sim
#pragma GCC visibility pop
