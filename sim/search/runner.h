// A runner runs a strategy. It owns the threads, the budget and the best plans so far.
#pragma once

#include <stop_token>

#include "sim/search/leaderboard.h"
#include "sim/search/objective.h"
#include "sim/search/symmetry.h"

namespace sim::search {

struct Progress {
  Seconds elapsed{};
  std::int64_t evaluations = 0;
  double best = kNever;
  double lower_bound = 0;
};

/// A strategy as a search holds it. Unlike a plug-in's, its function may have state, as one in Python has.
struct AnyStrategy {
  AnyStrategy() = default;
  AnyStrategy(std::string its_name, std::function<void(Search&)> function)
      : name(std::move(its_name)), run(std::move(function)) {}
  AnyStrategy(const Strategy& strategy) : name(strategy.name), run(strategy.run) {}

  std::string name;
  std::function<void(Search&)> run;
};

struct RunSettings {
  Objective objective = Objective::time;
  // The search stops at whichever of these two limits comes first.
  std::optional<Seconds> budget;
  std::optional<std::int64_t> evaluations;
  /// It also stops once the best plan has hardly improved for so long.
  std::optional<Seconds> patience;
  /// It also stops at this share of its limits, if no plan fits by then.
  double gives_up_at = 1;
  int threads = 1;
  std::uint64_t seed = 0;
  int top = 1;
  const std::atomic<bool>* interrupted = nullptr;  ///< Once it is true, the search stops.
  /// Another thread calls this about ten times a second.
  std::function<void(const Progress&)> on_progress;
};

/// The space must outlive the runner, and have no stranded RPC.
class Runner final : public Search {
 public:
  /// No plan costs less than `lower_bound`.
  Runner(const Space& space, RunSettings settings, double lower_bound);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  /// Gives the search a plan to beat. This counts as no evaluation.
  Score offer(const Picks& picks);
  void run(const AnyStrategy& strategy);

  const Leaderboard& leaderboard() const { return leaderboard_; }
  std::int64_t evaluations() const { return evaluations_; }
  Seconds elapsed() const { return elapsed_; }
  bool met_unknown_sync() const;

  std::span<const Candidates> rpcs() const override { return space_.rpcs(); }
  std::span<const Variant> variants(int rpc, const Pick& pick) const override;
  bool run_round(int jobs, std::int64_t evaluations, const std::function<void(int, Worker&)>& job) override;
  int width() const override;
  double progress() const override;
  const Picks& best() const override { return leaderboard_.best().picks; }
  Score best_score() const override { return leaderboard_.best().score; }
  double lower_bound() const override { return lower_bound_; }
  void raise_lower_bound(double cost) override;
  std::string setting(int rpc, const Pick& pick, std::string_view key) const override;
  int layout_that_goes(const Picks& plan, int rpc) const override;

 private:
  class Thread;

  Thread& thread(int number);
  bool is_over() const;
  void watch(const std::stop_token& finished);

  const Space& space_;
  RunSettings settings_;
  Symmetry symmetry_;
  Leaderboard leaderboard_;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::chrono::steady_clock::time_point started_;
  Seconds elapsed_{};
  std::uint64_t rounds_ = 0;
  // The watcher reads or writes these.
  std::atomic<std::int64_t> evaluations_ = 0;
  std::atomic<double> best_cost_ = kNever;
  std::atomic<double> lower_bound_;
  std::atomic<bool> must_stop_ = false;
};

}  // namespace sim::search
