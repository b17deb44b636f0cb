#pragma once

#include "scenarios/reader.h"
#include "sim/plan/result.h"

namespace sim {

/// A scenario's own placement, costed and loaded. It refers to the file.
class Replay {
 public:
  /// Throws InvalidInput if the instances form a cycle, or are too many or too long.
  explicit Replay(const ScenarioFile& file);

  const Costing& costing() const { return costing_; }
  Evaluator& evaluator() { return evaluator_; }
  const Plan& plan() const { return placed_.plan(); }

 private:
  Costing costing_;
  PlacedPlan placed_;
  Evaluator evaluator_;
};

/// That an iteration can have under any placement.
std::int64_t most_tasks(const Scenario& scenario);
/// Throws InvalidInput if so many `tasks` an iteration make more instances than a replay may have.
void check_instance_count(const ScenarioFile& file, std::int64_t tasks);

}  // namespace sim
