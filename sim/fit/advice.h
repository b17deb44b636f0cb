// What to change in a plan: to make it fit, or to spend the room that it has. The cluster, the models and the
// workload stay as they are.
#pragma once

#include "scenarios/reader.h"
#include "sim/fit/trials.h"

namespace sim {

struct Change {
  std::vector<std::string> assignments;  ///< For --set.
  Placement placement;
  Seconds step{};
  Bytes peak;
  Bytes headroom;

  /// "--set a=1 --set b=2", quoted for a shell.
  std::string flags() const;
};

struct FewestStages {
  int rpc = 0;  ///< The train RPC of a copy, or else its first.
  int pp = 1;
  Change change;
};

/// A larger cluster on which the job fits, each mesh keeping its share.
struct Growth {
  int nodes = 0;
  Change change;
};

struct Advice {
  bool fits = false;  ///< As it stands.
  /// Fastest first: those that make it fit, or if it does, those that make it faster.
  std::vector<Change> changes;
  std::optional<Growth> growth;             ///< If no change helps.
  std::vector<FewestStages> fewest_stages;  ///< If it fits, for each copy with an estimated cost.
};

/// The file's placement must have no flaw.
Advice advise(const ScenarioFile& file, const Costing& costing);
/// The best that a short search finds for a plan that does not fit.
std::optional<Change> quickest_fix(const ScenarioFile& file, const Costing& costing);

Scenario with_placement(Scenario scenario, const Placement& placement);

}  // namespace sim
