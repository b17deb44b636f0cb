// A whole search builds the space, finds the plans to beat, runs the strategy and reports what it found.
#pragma once

#include "sim/search/finish/choice.h"
#include "sim/search/runner.h"

namespace sim::search {

enum class Status : std::uint8_t { optimal, feasible, infeasible, not_found };
constexpr auto names_of(Status /*tag*/) {
  return std::to_array<std::string_view>({"optimal", "feasible", "infeasible", "not_found"});
}

struct Answer {
  Status status = Status::not_found;
  std::vector<Proposal> plans;      ///< These all fit, and the best comes first.
  std::optional<Proposal> nearest;  ///< If no plan fits, this one overflows least.
  std::optional<Proposal> own;
  std::optional<Proposal> baseline;
  std::vector<ExplainedChange> changes;  ///< They lead from the user's placement to the best plan.
  // These have the units of Score::cost.
  double lower_bound = 0;
  double least_cost = kNever;  ///< The best plan may cost a little more, if it is plainer or safer.
  double margin = 0;           ///< The plans searched leave this share of each device free.
  bool lacks_the_usual_margin =
      false;  ///< No headroom was asked for, and no plan was found with the usual one.
  std::int64_t layouts = 0;
  std::int64_t evaluations = 0;
  std::int64_t simulated = 0;  ///< So many plans of a job with episodes were run request by request.
  Seconds costing_time{};      ///< It includes finding the baseline and the bound.
  Seconds search_time{};
  std::vector<std::string> notes;

  /// Whether `other` is so close to the best plan that the real jobs may well come in the other order.
  bool too_close_to_best(const Proposal& other) const {
    return too_close_to_trust(other.cost, plans.front().cost, least_trusted_difference(other));
  }
  double least_trusted_difference(const Proposal& other) const {
    return std::max(other.result.confidence.least_trusted_difference,
                    plans.front().result.confidence.least_trusted_difference);
  }

  /// The best plan is at most this share above the optimum. There must be a plan.
  ///   gap = cost / lower_bound - 1
  double gap() const { return lower_bound > 0 ? plans.front().cost / lower_bound - 1 : kNever; }
};

struct SearchSettings {
  RunSettings run;        ///< Its budget is for the whole search, costing included.
  std::vector<int> kept;  ///< These RPCs stay as they are placed.
  /// This share of each device must stay free. By default an estimated plan leaves enough not to be too close
  /// to call, unless none does.
  std::optional<double> headroom;
  /// Any thread may call it, but only one at a time, with the share of the costing that is done.
  std::function<void(double)> on_costing;
};

Answer find_best(const Scenario& scenario, const AnyStrategy& strategy, const SearchSettings& settings);

}  // namespace sim::search
