// A whole search: the space, the plans to beat, the strategy, and what it found.
#pragma once

#include "sim/plan/result.h"
#include "sim/search/runner.h"

namespace sim::search {

enum class Status : std::uint8_t { optimal, feasible, infeasible, not_found };
constexpr auto names_of(Status /*tag*/) {
  return std::to_array<std::string_view>({"optimal", "feasible", "infeasible", "not_found"});
}

/// A placed scenario, replayed afresh as `sim run` would.
struct Proposal {
  Scenario scenario;
  Result result;
  std::string tightest_task;  ///< The instance during which a device has the least room.
  double cost = 0;            ///< As Score::cost.
};

struct Answer {
  Status status = Status::not_found;
  std::vector<Proposal> plans;      ///< That fit, the best first.
  std::optional<Proposal> nearest;  ///< If none fits.
  std::optional<Proposal> own;
  std::optional<Proposal> baseline;
  double lower_bound = 0;  ///< As Score::cost.
  std::int64_t layouts = 0;
  std::int64_t evaluations = 0;
  Seconds costing_time{};  ///< With the baseline and the bound.
  Seconds search_time{};
  std::vector<std::string> notes;

  /// How far the best plan may be above the optimum, as a share of the bound. There must be a plan.
  double gap() const { return lower_bound > 0 ? plans.front().cost / lower_bound - 1 : kNever; }
};

struct SearchSettings {
  RunSettings run;
  std::vector<int> kept;  ///< RPCs that stay as they are placed.
  double margin = 0;      ///< The share of each device that must stay free.
};

Answer find_best(const Scenario& scenario, const Strategy& strategy, const SearchSettings& settings);

}  // namespace sim::search
