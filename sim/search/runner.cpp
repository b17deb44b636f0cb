#include "sim/search/runner.h"

#include <condition_variable>
#include <random>
#include <thread>

#include <boost/random/taus88.hpp>

#include "scenarios/format/placement.h"
#include "sim/base/parallel.h"
#include "sim/search/judge.h"

namespace sim::search {
namespace {

constexpr int kLeastWidth = 8;
constexpr Seconds kWatchInterval(0.1);
/// A smaller gain does not renew the patience.
constexpr double kGainOfNote = 0.001;

}  // namespace

/// Each thread has one of these, which is the Worker of whichever job the thread is running.
class Runner::Thread final : public Worker {
 public:
  explicit Thread(const Runner& runner)
      : runner_(runner),
        space_(runner.space_),
        judge_(space_, runner.settings_.objective),
        found_(runner.leaderboard_) {}

  void start_job(int job, std::int64_t evaluations) {
    const std::uint64_t seed = runner_.settings_.seed;
    std::seed_seq sequence{seed, seed >> 32, runner_.rounds_, static_cast<std::uint64_t>(job)};
    random_.seed(sequence);
    left_ = evaluations;
    found_ = runner_.leaderboard_;
  }
  std::int64_t evaluations_left() const { return left_; }
  const Leaderboard& found() const { return found_; }
  Judge& judge() { return judge_; }

  bool keep_going() const override {
    return left_ > 0 && !runner_.must_stop_.load(std::memory_order_relaxed);
  }
  double cost_to_beat() const override { return found_.cost_to_beat(); }
  double uniform() override { return static_cast<double>(random_()) * 0x1p-32; }

  Score evaluate(const Picks& plan) override {
    if (left_ == 0) return {};
    --left_;
    const Score score = judge_.evaluate(plan);
    found_.offer(plan, score);
    return score;
  }

  Score evaluate_without_syncs(const Picks& plan, double enough) override {
    if (left_ == 0) return {};
    --left_;
    return judge_.evaluate(plan, EstimatedSyncs::free, enough);
  }

  double bound(const Picks& partial, double enough) override {
    if (left_ == 0) return 0;
    --left_;
    return judge_.bound(partial, enough);
  }

  bool is_redundant(const Picks& partial, int rpc) override {
    judge_.check(partial);
    const auto is_placed = [](const Pick& pick) { return pick.first_device != Pick::kOpen; };
    if (rpc < 0 || rpc >= space_.size() ||
        !std::all_of(partial.begin(), partial.begin() + rpc + 1, is_placed))
      throw std::out_of_range("the strategy asked about the symmetry of RPCs that have no place");
    return runner_.symmetry_.is_redundant(partial, rpc);
  }

  void redraw(Picks& plan, int rpc) override {
    if (std::ssize(plan) != space_.size() || rpc < 0 || rpc >= space_.size())
      throw std::out_of_range("the strategy redrew an RPC that the plan does not have");
    draw(plan, rpc);
    drawn_.assign(1, rpc);
    for (int later = rpc + 1; later < space_.size() && !space_.ties().empty(); ++later) {
      const auto leads_it = [&](int earlier) {
        return space_.rpcs()[later].mesh_leader == earlier || space_.follows_layout_of(later, earlier);
      };
      if (std::ranges::none_of(drawn_, leads_it)) continue;
      draw(plan, later);
      drawn_.push_back(later);
    }
  }

 private:
  /// If an RPC has no candidate on its leader's mesh or copy, it draws freely, and the plan cannot run.
  void draw(Picks& plan, int rpc) {
    const Candidates& candidates = space_.rpcs()[rpc];
    const auto decided = [&](int leader) {
      if (leader >= 0) space_.check(leader, plan[leader]);
      return leader >= 0 && plan[leader].layout != Pick::kOpen;
    };
    Pick pick{.shape = below(candidates.shapes.size())};
    const std::span<const int> places = candidates.shapes[pick.shape].first_devices;
    pick.first_device = places[below(places.size())];
    // Where a framework colocates every RPC or few, meshes that are drawn one by one seldom keep its ties.
    const auto is_all_or_few = [](const TiedPair& pair) { return pair.tie != tie_when(pair.tie, true); };
    const bool joins_the_first = candidates.mesh_leader < 0 && rpc > 0 &&
                                 std::ranges::any_of(space_.ties(), is_all_or_few) && below(8) > 0;
    const int led_by = joins_the_first ? 0 : candidates.mesh_leader;
    for (int shape = 0; shape < std::ssize(candidates.shapes) && decided(led_by); ++shape) {
      const Pick& leader = plan[led_by];
      const std::span<const int> firsts = candidates.shapes[shape].first_devices;
      if (space_.mesh(rpc, shape) == space_.mesh(led_by, leader.shape) &&
          std::binary_search(firsts.begin(), firsts.end(), leader.first_device))
        pick = {shape, leader.first_device};
    }
    const std::span<const Layout> layouts = candidates.shapes[pick.shape].layouts;
    pick.layout = below(layouts.size());
    plan[rpc] = pick;
    if (const int layout = runner_.layout_that_goes(plan, rpc); layout != Pick::kOpen) pick.layout = layout;
    pick.variant = below(space_.variants(rpc, pick).size());
    pick.offload = below(layouts[pick.layout].offloads);
    plan[rpc] = pick;
  }

  const Runner& runner_;
  const Space& space_;
  Judge judge_;
  Leaderboard found_;
  boost::random::taus88 random_;  ///< Annealing draws a dozen numbers a move, and this is the quickest.
  std::int64_t left_ = 0;
  std::vector<int> drawn_;  ///< A redraw has changed these RPCs so far.
};

Runner::Runner(const Space& space, RunSettings settings, double lower_bound)
    : space_(space),
      settings_(std::move(settings)),
      symmetry_(space, settings_.objective),
      leaderboard_(space, settings_.top),
      threads_(settings_.threads),
      lower_bound_(lower_bound) {}

Runner::~Runner() = default;

Runner::Thread& Runner::thread(int number) {
  if (!threads_[number]) threads_[number] = std::make_unique<Thread>(*this);
  return *threads_[number];
}

Score Runner::offer(const Picks& picks) {
  const Score score = thread(0).judge().evaluate(picks);
  leaderboard_.offer(picks, score);
  if (best_score().fits()) best_cost_ = best_score().cost;
  return score;
}

void Runner::watch(const std::stop_token& finished) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any wake;
  const auto elapsed = [&] { return Seconds(std::chrono::steady_clock::now() - started_); };
  Seconds budget = settings_.budget.value_or(Seconds::max());
  double cost_of_note = kNever;
  while (elapsed() < budget && (settings_.interrupted == nullptr || !*settings_.interrupted)) {
    wake.wait_for(lock, finished, to_duration(std::min(kWatchInterval, budget - elapsed())),
                  [] { return false; });
    if (finished.stop_requested()) return;
    if (settings_.on_progress) settings_.on_progress({elapsed(), evaluations_, best_cost_, lower_bound_});
    if (settings_.patience && best_cost_ < (1 - kGainOfNote) * cost_of_note) {
      cost_of_note = best_cost_;
      budget = std::min(settings_.budget.value_or(Seconds::max()), elapsed() + *settings_.patience);
    }
  }
  must_stop_ = true;
}

void Runner::run(const AnyStrategy& strategy) {
  started_ = std::chrono::steady_clock::now();
  const std::jthread watcher([this](const std::stop_token& finished) { watch(finished); });
  strategy.run(*this);
  elapsed_ = std::chrono::steady_clock::now() - started_;
}

bool Runner::is_over() const {
  return must_stop_ || (settings_.evaluations && evaluations_ >= *settings_.evaluations) ||
         lower_bound_ >= leaderboard_.cost_to_beat() ||
         (!best_score().fits() && progress() >= settings_.gives_up_at);
}

bool Runner::run_round(int jobs, std::int64_t evaluations, const std::function<void(int, Worker&)>& job) {
  if (jobs < 1 || evaluations < 1)
    throw std::out_of_range("the strategy asked for a round without jobs or evaluations");
  if (is_over()) return false;
  const std::int64_t left =
      settings_.evaluations.value_or(std::numeric_limits<std::int64_t>::max()) - evaluations_;
  std::vector<Leaderboard> found(jobs, Leaderboard(space_, settings_.top));
  parallel_for(jobs, settings_.threads, [&](int index, int number) {
    const std::int64_t allowed = std::min(evaluations, left / jobs + (index < left % jobs ? 1 : 0));
    Thread& worker = thread(number);
    worker.start_job(index, allowed);
    job(index, worker);
    evaluations_ += allowed - worker.evaluations_left();
    found[index] = worker.found();
  });
  // The boards are merged in the order of the jobs, so that ties do not depend on the threads.
  for (const Leaderboard& board : found) leaderboard_.merge(board);
  if (best_score().fits()) best_cost_ = best_score().cost;
  ++rounds_;
  return !is_over();
}

std::span<const Variant> Runner::variants(int rpc, const Pick& pick) const {
  if (rpc < 0 || rpc >= space_.size() || pick.layout == Pick::kOpen)
    throw std::out_of_range("the strategy asked for the variants of no layout");
  space_.check(rpc, {pick.shape, pick.first_device, pick.layout});
  return space_.variants(rpc, pick);
}

std::string Runner::setting(int rpc, const Pick& pick, std::string_view key) const {
  if (rpc < 0 || rpc >= space_.size() || pick.layout == Pick::kOpen)
    throw std::out_of_range("the strategy asked for a setting of no layout");
  space_.check(rpc, pick);
  const Node settings =
      write_execution(space_.execution(rpc, pick), space_.scenario().rpcs[space_.scenario_index(rpc)]);
  const Node* value = settings.find(key);
  return value != nullptr ? flow_text(*value) : std::string();
}

int Runner::layout_that_goes(const Picks& plan, int rpc) const {
  if (rpc < 0 || rpc >= space_.size() || std::ssize(plan) != space_.size() || plan[rpc].shape == Pick::kOpen)
    throw std::out_of_range("the strategy asked for a layout of no shape");
  for (int one = 0; one <= rpc; ++one) {
    if (one == rpc || space_.follows_layout_of(rpc, one))
      space_.check(one, {plan[one].shape, plan[one].first_device, plan[one].layout});
  }
  return space_.layout_that_goes(plan, rpc);
}

int Runner::width() const {
  return settings_.evaluations ? kLeastWidth : std::max(kLeastWidth, 2 * settings_.threads);
}

double Runner::progress() const {
  if (settings_.evaluations)
    return static_cast<double>(evaluations_) / static_cast<double>(*settings_.evaluations);
  return settings_.budget ? std::min(1.0, (std::chrono::steady_clock::now() - started_) / *settings_.budget)
                          : 0;
}

void Runner::raise_lower_bound(double cost) {
  lower_bound_ = std::max<double>(lower_bound_, std::min<double>(cost, best_cost_));
}

bool Runner::met_unknown_sync() const {
  return std::any_of(threads_.begin(), threads_.end(),
                     [](const auto& one) { return one && one->judge().met_unknown_sync(); });
}

}  // namespace sim::search
