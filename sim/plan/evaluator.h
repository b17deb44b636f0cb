#pragma once

#include "sim/engine/dispatcher.h"
#include "sim/plan/step_graph.h"
#include "sim/plan/sync_costs.h"

namespace sim {

/// Why a plan cannot be replayed.
enum class Flaw : std::uint8_t { none, cycle, stale_round_trip, unknown_sync, too_long };

/// To estimate a sync takes far longer than to replay a plan, so a search may first do without.
enum class EstimatedSyncs : std::uint8_t { counted, free };

/// Where a copy's static memory is while none of its instances runs.
struct Residence {
  StaticParts away;
  /// An engine that sleeps and is synced keeps its weights from their sync to their last reader.
  bool sleeps = false;
  /// Whether the next sync brings all the weights back, so that they need no place on the host.
  bool drops_weights = false;
  /// The copy is swapped into the weights of a trainer that stays on its devices, so it adds none.
  bool is_swapped_in = false;
};

/// A plan as tasks for the engine: the one evaluator of run, fit and search. Once it has met a plan's copies
/// and syncs it allocates nothing. It refers to its arguments, and serves one thread.
class Evaluator {
 public:
  Evaluator(const Scenario& scenario, const Costing& costing);

  /// The rest is about this plan, which must outlive its use. After a flaw, only step() is valid. An RPC
  /// that is left out keeps its waits, and takes no time and no memory.
  Flaw load(std::span<const PlanEntry> plan, EstimatedSyncs syncs = EstimatedSyncs::counted);

  Duration makespan(int iterations) { return dispatcher_.makespan(job(), iterations); }
  Duration replay(int iterations, const InstanceObserver& observe);
  /// Until the next load, the first instances of `task` take these times in replay() and step_time().
  void vary(int task, std::vector<Duration> durations) { varied_[task] = std::move(durations); }
  bool has_varied_tasks() const { return !varied_.empty(); }
  /// What one more iteration adds, given the makespan at the scenario's iterations.
  Seconds step_time(Duration whole_makespan);
  /// The standard deviation of a step, from one draw of lengths to the next.
  Seconds step_deviation();

  const Scenario& scenario() const { return scenario_; }
  const Costing& costing() const { return costing_; }
  /// The framework's own use of a node counts only where costs are estimated.
  HostLedger empty_host_ledger() const;
  std::span<const PlanEntry> plan() const { return plan_; }
  const Copies& copies() const { return copies_; }
  const Residence& residence(int copy) const { return residences_[copy]; }
  const StepGraph& step() const { return *step_; }
  Duration duration(int task) const { return tasks_[task].duration; }
  /// It is false for a host RPC, a given cost and a given sync.
  bool is_estimated(int task) const;
  /// Gives the factor by which a step grows if every estimated duration grows by `factor`.
  double stretch_of_step(double factor);
  /// The buffer of a sync, on each of its devices.
  Bytes bucket(int task) const { return buckets_[task]; }

 private:
  struct PlacedMesh {
    const CostedExecution* costed = nullptr;
    DeviceRun extent;  ///< With its gaps.
  };

  Job job() const { return {step_->graph, tasks_, overlaps_}; }
  void find_step();
  void find_residences();
  bool has_a_lender(const PlanEntry& borrower) const;
  int mesh_of(const PlanEntry& planned);
  Duration loading(int rpc, bool with_optimizer) const;
  bool load_sync(int task, EstimatedSyncs syncs);

  const Scenario& scenario_;
  const Costing& costing_;
  RpcGraph rpc_graph_;
  SyncCosts sync_costs_;
  std::unordered_map<std::vector<int>, StepGraph, boost::hash<std::vector<int>>> steps_;

  std::span<const PlanEntry> plan_;
  Copies copies_;
  std::vector<SyncMode> modes_;
  std::vector<int> step_key_;
  const StepGraph* step_ = nullptr;
  std::vector<Residence> residences_;
  std::vector<PlacedMesh> meshes_;  ///< By their numbers in `overlaps_`.
  bool has_gaps_ = false;           ///< Whether any of them does.
  Overlaps overlaps_;
  std::vector<Task> tasks_;
  std::map<int, std::vector<Duration>> varied_;
  std::vector<Bytes> buckets_;
  Dispatcher dispatcher_;
};

}  // namespace sim
