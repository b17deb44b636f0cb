// Scenarios for tests and benchmarks: from text, from the examples, and drawn at random.
#pragma once

#include <random>

#include "scenarios/reader.h"

namespace sim::test {

inline constexpr double kGiB = 1 << 30;

ScenarioFile parse(const std::string& yaml, const std::vector<std::string>& overrides = {},
                   Placements placements = Placements::required);
ScenarioFile example(const std::string& name, const std::vector<std::string>& overrides = {},
                     Placements placements = Placements::required);
std::string file_text(const std::string& path_from_root);

/// The same numbers on every platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  int between(int least, int most) { return least + static_cast<int>(engine_() % (most - least + 1)); }
  bool one_in(int chances) { return between(1, chances) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

/// Times are few and small, so that ties are common.
Execution random_given_execution(Random& random, int devices, RpcType type);
/// A DAG of up to `most_rpcs` with given costs, on two pools. Its instances may form a cycle.
Scenario random_given_scenario(Random& random, int most_rpcs);

}  // namespace sim::test
