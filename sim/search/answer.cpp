#include "sim/search/answer.h"

#include "scenarios/format/limits.h"
#include "scenarios/legal_layouts.h"
#include "sim/base/parallel.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"
#include "sim/search/episodes/finals.h"
#include "sim/search/root_bound.h"
#include "sim/search/strategies/built_in.h"

namespace sim::search {
namespace {

using Clock = std::chrono::steady_clock;

/// For episodes, the strategy gets this share of the budget and keeps so many plans, which are then
/// simulated.
constexpr double kStrategyShare = 0.25;
constexpr int kLeastFinalists = 4;
/// The survey may take this share of the budget, and a second in any case. The strategy keeps a third.
constexpr double kSurveyShare = 2.0 / 3;
constexpr Seconds kLeastSurvey(1);
constexpr double kLeastStrategyShare = 1.0 / 3;
/// Up to so many devices, every layout is kept.
constexpr int kSmallCluster = 128;
constexpr Seconds kLongBudget(30);

/// A search makes one attempt after another, until one finds a plan.
struct Attempt {
  double margin = 0;
  bool has_every_alternative = false;
};

std::vector<Attempt> attempts_for(const Scenario& scenario, const SearchSettings& settings) {
  const bool estimates = std::ranges::any_of(scenario.rpcs, &Rpc::may_be_estimated);
  if (!estimates) return {Attempt{settings.headroom.value_or(0)}};
  if (settings.headroom) return {{*settings.headroom}, {*settings.headroom, true}};
  return {{kTooCloseShare}, {kTooCloseShare, true}, {0, true}};
}

Breadth breadth_for(const Scenario& scenario, const SearchSettings& settings, const Attempt& attempt) {
  if (scenario.cluster.devices() <= kSmallCluster) return {};
  const bool is_long = settings.run.budget >= kLongBudget;
  const auto is_confined = [](const Rpc& rpc) {
    return !rpc.candidates.empty() || rpc.limit_on("mesh") != nullptr ||
           (rpc.placement && rpc.placement->cost);
  };
  // The step of a stream turns on the split between its pools, and its meshes are quick to cost.
  return {.most_steps = is_long || scenario.streaming_rpc() ? kMostSteps : kMostSteps / 4,
          .most_layouts = is_long || attempt.has_every_alternative ? 48 : 12,
          .skips_slow_meshes = settings.run.objective == Objective::time && settings.kept.empty() &&
                               std::ranges::none_of(scenario.rpcs, is_confined),
          .learns_from_halvings = !is_long && !attempt.has_every_alternative};
}

/// It makes the attempts, and adds what each finds to one answer. It refers to its arguments.
class Seeker {
 public:
  Seeker(const Scenario& scenario, const AnyStrategy& strategy, const SearchSettings& settings)
      : scenario_(scenario),
        strategy_(strategy),
        settings_(settings),
        objective_(settings.run.objective),
        costing_(scenario, Episodes::in_closed_form) {}

  Answer run() {
    replay_own_placement();
    const std::vector<Attempt> attempts = attempts_for(scenario_, settings_);
    for (const Attempt& attempt : attempts) {
      answer_.notes.clear();
      answer_.nearest.reset();
      make(attempt, &attempt == &attempts.back());
      if (!answer_.plans.empty() || is_interrupted()) break;
    }
    if (answer_.plans.empty()) settle_for_a_bare_fit();
    answer_.lacks_the_usual_margin = !answer_.plans.empty() && answer_.margin < attempts.front().margin;
    add_notes_on_the_job();
    answer_.costing_time = elapsed() - answer_.search_time;
    return std::move(answer_);
  }

 private:
  Seconds elapsed() const { return Clock::now() - started_; }
  bool is_interrupted() const { return settings_.run.interrupted != nullptr && *settings_.run.interrupted; }

  void replay_own_placement() {
    if (!scenario_.is_placed() || !has_legal_placement(scenario_)) return;
    const Placement own = own_placement(scenario_);
    answer_.own = replayed(placed_by(scenario_, own, Objective::time), objective_);
    if (answer_.own) answer_.own->placement = own;
  }

  void add_notes_on_the_job() {
    const std::optional<int> streaming = scenario_.streaming_rpc();
    const std::string_view of_the_stream =
        streaming ? why_no_stream_launches(scenario_, scenario_.rpcs[*streaming]) : "";
    if (const std::string why = why_no_plan_launches(scenario_); !why.empty()) {
      answer_.notes.push_back(fmt::format("{} cannot launch this {} under any plan: {}",
                                          scenario_.framework->name, of_the_stream.empty() ? "job" : "stream",
                                          of_the_stream.empty() ? why : of_the_stream));
    }
    if (!answer_.plans.empty()) note_unchecked_host_memory(answer_.plans.front());
    for (int index = 0; index < std::ssize(scenario_.rpcs); ++index) {
      const Rpc& rpc = scenario_.rpcs[index];
      const bool stays = std::ranges::count(settings_.kept, index) > 0 ||
                         (rpc.candidates.empty() && rpc.placement && rpc.placement->cost);
      if (const Limit* limit = stays ? broken_limit(rpc, *rpc.placement) : nullptr)
        answer_.notes.push_back(fmt::format("{} stays as it is placed, though search.allow rules out its {}",
                                            rpc.name, limit->key));
    }
  }

  void note_unchecked_host_memory(const Proposal& plan) {
    const bool is_unknown =
        std::ranges::any_of(scenario_.cluster.pools, [](const Pool& pool) { return !pool.host_memory; });
    if (!is_unknown || std::ranges::none_of(plan.placement, &Execution::cpu_optimizer)) return;
    answer_.notes.push_back(fmt::format(
        "with cpu_optimizer the plan takes {} of a node's RAM; give cluster.host_memory to have that checked",
        rounded_text(plan.result.host_peak)));
  }

  /// An interrupted search may not have come to its last attempt.
  void settle_for_a_bare_fit() {
    if (!is_interrupted()) return;
    for (const std::optional<Proposal>& plan : {answer_.own, answer_.nearest}) {
      if (!answer_.plans.empty() || !plan || !leaves_room(plan->result, settings_.headroom.value_or(0)))
        continue;
      answer_.plans = {*plan};
      answer_.least_cost = plan->cost;
      answer_.status = Status::feasible;
      answer_.lower_bound = 0;
    }
    if (!answer_.plans.empty()) answer_.nearest.reset();
  }

  SpaceSettings space_settings(const Attempt& attempt) const {
    SpaceSettings space{{.margin = attempt.margin,
                         .breadth = breadth_for(scenario_, settings_, attempt),
                         .has_every_alternative = attempt.has_every_alternative,
                         .threads = settings_.run.threads,
                         .interrupted = settings_.run.interrupted,
                         .on_progress = settings_.on_costing},
                        settings_.kept};
    if (settings_.run.budget && *settings_.run.budget < std::chrono::hours(24))
      space.deadline = Clock::now() +
                       to_duration(std::max(kLeastSurvey, kSurveyShare * *settings_.run.budget - elapsed()));
    return space;
  }

  void make(const Attempt& attempt, bool is_last) {
    const Space space(scenario_, costing_, space_settings(attempt));
    answer_.layouts = space.layout_count();
    answer_.margin = attempt.margin;
    if (is_interrupted()) return;
    if (space.size() == 0) {
      take_own_placement(attempt.margin);
    } else if (const std::optional<int> stranded = space.stranded_rpc()) {
      const Rpc& rpc = scenario_.rpcs[space.scenario_index(*stranded)];
      answer_.status = Status::infeasible;
      answer_.lower_bound = kNever;
      answer_.notes.push_back(
          fmt::format("{} has no legal execution {}that {} can launch", rpc.name,
                      rpc.limits.empty() ? "" : "within search.allow ",
                      scenario_.framework->is_bare() ? "its backend" : scenario_.framework->name));
    } else {
      run_strategy(space, is_last);
    }
    if (!space.is_cut_short()) return;
    answer_.notes.emplace_back(
        "the budget was too short to cost every size of mesh; a longer --budget may find a better plan");
    if (answer_.status == Status::infeasible) answer_.status = Status::not_found;
  }

  /// Where no RPC uses a device, there is nothing to choose.
  void take_own_placement(double margin) {
    if (!answer_.own) return;
    if (!leaves_room(answer_.own->result, margin)) {
      answer_.nearest = answer_.own;
      return;
    }
    answer_.plans = {*answer_.own};
    answer_.status = Status::optimal;
    answer_.least_cost = answer_.lower_bound = answer_.own->cost;
  }

  /// The strategy gets what is left of the limits. It keeps more plans than are listed, since some only tie.
  RunSettings strategy_settings(const Space& space, bool is_last) const {
    RunSettings run = settings_.run;
    if (run.evaluations) run.evaluations = std::max<std::int64_t>(1, *run.evaluations - answer_.evaluations);
    if (run.budget) {
      run.budget = scenario_.runs_episodes()
                       ? kStrategyShare * *run.budget
                       : std::max(*run.budget - elapsed(), kLeastStrategyShare * *run.budget);
    }
    if (!is_last) run.gives_up_at = kLeastStrategyShare;
    if (scenario_.runs_episodes()) {
      run.top = std::max(run.top, kLeastFinalists);
    } else if (run.top > 1 && has_settings_to_settle(space)) {
      run.top *= 2;
    }
    return run;
  }

  static bool has_settings_to_settle(const Space& space) {
    return !std::ranges::all_of(space.rpcs(), &Candidates::listed);
  }

  void note_why_own_is_left_out() {
    std::string why = why_not_launchable(scenario_);
    for (const Rpc& rpc : scenario_.rpcs) {
      if (const Limit* limit = rpc.placement && why.empty() ? broken_limit(rpc, *rpc.placement) : nullptr)
        why = fmt::format("search.allow rules out the {} of {}", limit->key, rpc.name);
    }
    const bool has_candidates =
        std::ranges::any_of(scenario_.rpcs, [](const Rpc& rpc) { return !rpc.candidates.empty(); });
    if (why.empty())
      why = has_candidates ? "search.candidates leaves it out"
                           : "the passes of a model differ in cpu_optimizer";
    answer_.notes.push_back("your placement is not among the plans searched, so it may be faster: " + why);
  }

  void run_strategy(const Space& space, bool is_last) {
    Runner greedy(space, {.objective = objective_, .interrupted = settings_.run.interrupted}, 0);
    greedy.run(kGreedy);
    std::optional<Splits> splits;
    if (scenario_.streaming_rpc()) splits.emplace(space, settings_.run);
    const double bound = root_bound(space, objective_);

    Runner runner(space, strategy_settings(space, is_last), bound);
    std::optional<Picks> own = answer_.own ? space.own_picks() : std::nullopt;
    const Score own_score = own ? runner.offer(*own) : Score();
    if (answer_.own && own_score.cost == kNever) note_why_own_is_left_out();
    if (!own_score.fits()) own.reset();
    if (!greedy.best().empty()) runner.offer(greedy.best());
    for (const ScoredPicks& split : splits ? splits->all() : std::span<const ScoredPicks>())
      runner.offer(split.picks);
    runner.run(strategy_);
    answer_.evaluations += runner.evaluations();
    answer_.search_time += runner.elapsed();
    if (runner.met_unknown_sync() || greedy.met_unknown_sync())
      answer_.notes.emplace_back(
          "some plans were passed over: they need a sync whose time is not given and cannot be estimated");

    if (!runner.best_score().fits()) {
      if (is_last || is_interrupted()) {
        answer_.nearest = proposal_of(space, runner.best(), objective_);
        answer_.baseline = proposal_of(space, greedy.best(), objective_);
      }
      answer_.lower_bound =
          scenario_.runs_episodes() && runner.lower_bound() < kNever ? 0 : runner.lower_bound();
      answer_.status = answer_.lower_bound == kNever ? Status::infeasible : Status::not_found;
      return;
    }
    Referee referee(space, objective_);
    if (scenario_.runs_episodes()) {
      report_finals(referee, {runner.leaderboard().leaders(), splits ? &*splits : nullptr, greedy.best()},
                    own);
    } else {
      report_leaders(referee, runner, greedy, own);
    }
    if (answer_.plans.empty()) {
      answer_.nearest = proposal_of(space, runner.best(), objective_);
    } else if (scenario_.is_placed()) {
      answer_.changes = explain(referee, answer_.plans.front().placement);
    }
  }

  /// The strategy's scores are exact, so its leaders are the answer, once they are settled.
  void report_leaders(Referee& referee, const Runner& runner, const Runner& greedy,
                      const std::optional<Picks>& own) {
    const Space& space = referee.space();
    std::vector<Placement> plans;
    for (const ScoredPicks& leader : runner.leaderboard().leaders())
      plans.push_back(placement_of(space, leader.picks));
    std::optional<Placement> baseline;
    if (!greedy.best().empty()) baseline = placement_of(space, greedy.best());
    if (has_settings_to_settle(space)) {
      Rivals rivals;
      if (own) rivals.own = placement_of(space, *own);
      if (greedy.best_score().fits()) baseline = rivals.baseline = settle_baseline(referee, *baseline);
      plans = choose(referee, plans, rivals, settings_.run.top);
    }
    answer_.plans.resize(plans.size());
    parallel_for(static_cast<int>(plans.size()) + 1, settings_.run.threads, [&](int index, int /*thread*/) {
      if (index > 0) answer_.plans[index - 1] = proposal_of(scenario_, plans[index - 1], objective_).value();
      if (index == 0 && baseline) answer_.baseline = proposal_of(scenario_, *baseline, objective_);
    });
    for (const Proposal& plan : answer_.plans) {
      if (plan.cost != referee.judge(plan.placement).value().score.cost || !plan.result.fits())
        throw std::logic_error("a plan replays to another result than the search found");
    }
    answer_.least_cost = std::min(runner.best_score().cost, answer_.plans.front().cost);
    answer_.lower_bound = std::min(runner.lower_bound(), answer_.least_cost);
    answer_.status = answer_.lower_bound == answer_.least_cost ? Status::optimal : Status::feasible;
  }

  /// The strategy's scores are rough, so they bound nothing, though its verdicts on memory hold.
  void report_finals(Referee& referee, Entrants entrants, const std::optional<Picks>& own) {
    const Clock::time_point started = Clock::now();
    if (own) entrants.own = {*own, &*answer_.own};
    Finals finals = hold_finals(referee.space(), entrants, settings_.run);
    answer_.simulated += finals.simulated;
    answer_.lower_bound = 0;
    answer_.status = finals.plans.empty() ? Status::not_found : Status::feasible;
    if (!finals.plans.empty()) {
      answer_.least_cost = finals.plans.front().cost;
      if (!is_interrupted())
        settle_simulated(referee, finals.plans, finals.own, finals.baseline, settings_.run.threads);
    }
    answer_.plans = std::move(finals.plans);
    answer_.baseline = std::move(finals.baseline);
    answer_.search_time += Clock::now() - started;
  }

  Clock::time_point started_ = Clock::now();
  const Scenario& scenario_;
  const AnyStrategy& strategy_;
  const SearchSettings& settings_;
  Objective objective_;
  Costing costing_;
  Answer answer_;
};

}  // namespace

Answer find_best(const Scenario& scenario, const AnyStrategy& strategy, const SearchSettings& settings) {
  return Seeker(scenario, strategy, settings).run();
}

}  // namespace sim::search
