// All that a search strategy sees, whether it is built in or loaded with --plugin. It needs only the standard
// library, and a plug-in links against nothing. docs/search.md explains the terms.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sim::search {

/// Rises only if a plug-in built against an earlier header could not work. Functions may be added at the end
/// of the two interfaces without that.
inline constexpr int kInterfaceVersion = 1;

/// The cost of a plan that cannot run, and the bound on plans of which none fits.
inline constexpr double kNever = std::numeric_limits<double>::infinity();

/// A layout's micro-batch size, recompute, chunking and memory_fraction.
struct Variant {
  double time_ns = 0;
  std::int64_t bytes = 0;  ///< Static and active together, on its fullest device.
};

/// A way to split a model over a mesh.
struct Layout {
  int copy = 0;         ///< Two RPCs share their weights if this and their first device are equal.
  int offloads = 1;     ///< Levels to choose from; a higher one offloads more.
  double least_ns = 0;  ///< No variant is faster.
};

/// A mesh, wherever it starts.
struct Shape {
  int devices = 0;
  std::span<const int> first_devices;  ///< Rising.
  std::span<const Layout> layouts;     ///< By rising `least_ns`.
};

/// What one RPC may choose from. No list in it is empty.
struct Candidates {
  std::string_view name;
  int model = 0;
  int depth = 0;  ///< In the DAG. RPCs of equal depth can run side by side.
  /// Its entries are the user's, each with its own offload. Any other RPC takes the offload of the first
  /// earlier one whose copy it shares.
  bool listed = false;
  int mesh_leader = -1;           ///< An earlier RPC whose mesh the framework makes it share, or -1.
  int copy_leader = -1;           ///< The same for its copy.
  std::span<const Shape> shapes;  ///< By rising size.
};

/// One RPC's choice, as indices into its Candidates. The members are decided in this order.
struct Pick {
  static constexpr int kOpen = -1;

  int shape = kOpen;
  int first_device = kOpen;  ///< A value from `first_devices`, not an index.
  int layout = kOpen;
  int variant = kOpen;
  int offload = 0;

  bool operator==(const Pick&) const = default;
};

/// A plan: a pick for each of Search::rpcs().
using Picks = std::vector<Pick>;

struct Score {
  /// The makespan in nanoseconds; when GPU-hours are minimised, times the devices that are paid for, and
  /// when money is, times their price for an hour.
  /// For episodes it is a rough figure, and the best plans are simulated once the strategy has ended.
  double cost = kNever;
  double overflow = 0;  ///< The worst excess of memory, as a share of a device.

  bool fits() const { return cost < kNever && overflow == 0; }
};

/// One job's means of work, for use on that job's thread alone. A pick out of range throws std::out_of_range.
class Worker {
 public:
  /// False once the job has had its evaluations, or the search must stop.
  virtual bool keep_going() const = 0;
  /// Replays a complete plan, and reports it. Past the job's evaluations, it returns a Score of kNever.
  virtual Score evaluate(const Picks& plan) = 0;
  /// No completion of `partial` that fits costs less. It may stop refining at `enough`. It is tightest when
  /// the RPCs are decided in order, and counts as an evaluation.
  virtual double bound(const Picks& partial, double enough) = 0;
  /// Whether, by symmetry, each completion has an equally good twin that is not redundant. `rpc` and all
  /// before it have their first devices, and all before it are decided.
  virtual bool is_redundant(const Picks& partial, int rpc) = 0;
  /// A plan is kept only if it costs less. It reflects earlier rounds and this job, never other jobs of this
  /// round.
  virtual double cost_to_beat() const = 0;
  /// Draws a pick for `rpc` that keeps to its leaders, and again for the RPCs that it leads.
  virtual void redraw(Picks& plan, int rpc) = 0;
  /// From 0 up to, but not including, 1. It depends on --seed, the round and the job alone.
  virtual double uniform() = 0;
  /// Scores a complete plan as if its estimated syncs were free, and does not report it. For layouts that
  /// have not met before, that is many times quicker. It does not look at the memory of a plan that costs
  /// more than `enough`. It counts as an evaluation.
  virtual Score evaluate_without_syncs(const Picks& plan, double enough) = 0;

  int below(std::size_t count) { return static_cast<int>(uniform() * static_cast<double>(count)); }

 protected:
  ~Worker() = default;
};

class Search {
 public:
  /// The RPCs that use devices, in a good order to decide them.
  virtual std::span<const Candidates> rpcs() const = 0;
  /// Of the picked layout: fastest first, and never empty. They are costed on first use. Any thread may call
  /// it.
  virtual std::span<const Variant> variants(int rpc, const Pick& pick) const = 0;
  /// Calls `job(index, worker)` for each index below `jobs`, in parallel, each with up to so many
  /// evaluations. Returns false once the budget is spent or the optimum is proven. A strategy whose jobs
  /// share nothing that they change gives the same answer on any number of threads.
  virtual bool run_round(int jobs, std::int64_t evaluations,
                         const std::function<void(int, Worker&)>& job) = 0;
  /// Jobs that keep the threads busy. Under --evaluations it does not depend on them.
  virtual int width() const = 0;
  /// The share of the budget that is spent.
  virtual double progress() const = 0;
  /// After the last round: the best plan that fits, else the one that comes nearest, else empty.
  virtual const Picks& best() const = 0;
  virtual Score best_score() const = 0;
  virtual double lower_bound() const = 0;
  /// Declares that no plan that fits costs less. Not from within a job.
  virtual void raise_lower_bound(double cost) = 0;
  /// Gives the value of a key of `placement`, such as "tp" or "recompute", as a scenario would spell it. The
  /// pick needs a layout; with its variant open, it stands for the smallest micro-batch with no savings. The
  /// text is empty for a key that is unknown, does not apply, or is left to the framework.
  virtual std::string setting(int rpc, const Pick& pick, std::string_view key) const = 0;
  /// A framework may demand that two RPCs have one copy, one backend or one grid. This gives the layout that
  /// `rpc` has picked if it goes with those of the earlier RPCs, or else the fastest of its shape that does,
  /// or else Pick::kOpen. Variants need no such care: one that does not go is replaced by the next that does.
  virtual int layout_that_goes(const Picks& plan, int rpc) const = 0;

 protected:
  ~Search() = default;
};

struct Strategy {
  std::string_view name;
  std::string_view summary;
  void (*run)(Search&) = nullptr;
};

}  // namespace sim::search

/// Write it once in a plug-in, outside any namespace, with one Strategy or more.
#define SIM_PLUGIN(...)                                                                                    \
  extern "C" [[gnu::visibility("default")]] int sim_interface_version() {                                  \
    return sim::search::kInterfaceVersion;                                                                 \
  }                                                                                                        \
  extern "C" [[gnu::visibility("default")]] const sim::search::Strategy* sim_strategy(std::size_t index) { \
    static const std::vector<sim::search::Strategy> strategies{__VA_ARGS__};                               \
    return index < strategies.size() ? &strategies[index] : nullptr;                                       \
  }
