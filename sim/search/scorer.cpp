#include "sim/search/scorer.h"

#include "sim/plan/stream_step.h"

namespace sim::search {

Scorer::Scorer(const Scenario& scenario, const Costing& costing, Objective objective, double margin)
    : scenario_(scenario),
      objective_(objective),
      margin_(margin),
      streaming_(scenario.streaming_rpc()),
      evaluator_(scenario, costing),
      peaks_(evaluator_),
      ledger_(evaluator_),
      bill_(scenario.cluster) {}

bool Scorer::load(std::span<const PlanEntry> plan, EstimatedSyncs syncs) {
  const Flaw flaw = evaluator_.load(plan, syncs);
  met_unknown_sync_ |= flaw == Flaw::unknown_sync;
  return flaw == Flaw::none;
}

double Scorer::time_of_the_job() {
  if (!streaming_) return static_cast<double>(evaluator_.makespan(scenario_.iterations).count());
  const std::optional<Seconds> step = rough_stream_step(evaluator_, *streaming_);
  return step ? scenario_.iterations * 1e9 * step->count() : kNever;
}

double Scorer::cost() {
  if (objective_ == Objective::time) return time_of_the_job();
  bill_.clear();
  for (const PlanEntry& planned : evaluator_.plan()) {
    if (planned.costed != nullptr) bill_.add(planned.costed->execution.mesh, planned.first_device);
  }
  return time_of_the_job() * std::max(least_rate(scenario_.cluster, objective_), bill_.rate(objective_));
}

double Scorer::share_of_a_device(Bytes bytes) const {
  return bytes.real() / scenario_.cluster.pools.front().device.memory.real();
}

/// An engine that cannot start counts as a whole device too many.
double Scorer::overflow() {
  const auto cannot_start = [](const PlanEntry& planned) {
    return planned.costed != nullptr && !planned.costed->starts;
  };
  return share_of_a_device(std::max(peaks_.worst_excess(margin_), ledger_.host_excess())) +
         static_cast<double>(std::ranges::count_if(evaluator_.plan(), cannot_start));
}

double Scorer::room() { return -share_of_a_device(peaks_.worst_excess(0)); }

}  // namespace sim::search
