#include "sim/search/strategies/anneal.h"

#include <algorithm>

#include "sim/search/strategies/built_in.h"
#include "sim/search/strategies/energy.h"
#include "sim/search/strategies/moves.h"

namespace sim::search {
namespace {

// Temperatures are shares of the cost.
constexpr double kHottest = 0.08;
constexpr double kMildestStart = 0.004;
constexpr double kColdest = 0.0003;
constexpr double kFewestSteps = 3000;
constexpr double kLongestRun = 300'000;
constexpr int kMostRepairs = 8;
constexpr std::int64_t kEvaluationsARound = 2000;

/// Returns the energy of `next`, or kNever if it is certain to be above `acceptable`.
double complete_and_evaluate(Moves& moves, const Picks& before, const Picks& next, double acceptable,
                             Worker& worker) {
  const double enough = std::exp(acceptable);
  const auto is_moved = [](const Pick& a, const Pick& b) {
    return a.shape != b.shape || a.first_device != b.first_device || a.layout != b.layout;
  };
  if (!std::equal(next.begin(), next.end(), before.begin(), std::not_fn(is_moved))) {
    // With the first pick open, the bound does not have to estimate any variant or sync.
    Picks outline = next;
    outline.front().variant = Pick::kOpen;
    if (worker.bound(outline, enough) >= enough && enough < kNever) return kNever;
  }
  moves.close_picks(before);
  Score score = worker.evaluate(next);
  for (int repair = 0; repair < kMostRepairs && score.overflow > 0 && score.cost < enough; ++repair) {
    if (moves.save_memory(before)) score = worker.evaluate(next);
  }
  return energy_of(score);
}

}  // namespace

/// A mild start polishes the best plan so far, and a hot one leaves the chain's own for something new. With u
/// uniform between 0 and 1:
///   temperature = mildest x (hottest / mildest)^u
///   cooling     = (coldest / temperature)^(1 / steps)
void Annealing::reheat(Chain& chain, Worker& worker) const {
  chain.steps = std::clamp(1.3 * chain.steps, kFewestSteps, kLongestRun);
  chain.temperature = kMildestStart * std::pow(kHottest / kMildestStart, worker.uniform());
  chain.cooling = std::pow(kColdest / chain.temperature, 1 / chain.steps);
  if (!search_.best().empty() && (chain.plan.empty() || worker.uniform() < 0.4)) {
    chain.plan = search_.best();
    chain.energy = energy_of(search_.best_score());
  } else if (chain.plan.empty()) {
    chain.plan.resize(search_.rpcs().size());
    for (int rpc = 0; rpc < std::ssize(chain.plan); ++rpc) worker.redraw(chain.plan, rpc);
  }
}

void Annealing::anneal(Chain& chain, Worker& worker) const {
  Picks next;
  Moves moves(search_, worker, next);
  for (int idle = 0; worker.keep_going(); chain.temperature *= chain.cooling) {
    if (chain.temperature < kColdest) reheat(chain, worker);
    next = chain.plan;
    // Where no move leads anywhere, the evaluations must still run out.
    if (!moves.make_any() || next == chain.plan) {
      if (++idle % 64 == 0) chain.energy = energy_of(worker.evaluate(chain.plan));
      continue;
    }
    const double acceptable = acceptable_energy(chain.energy, chain.temperature, worker);
    const double energy = complete_and_evaluate(moves, chain.plan, next, acceptable, worker);
    if (energy > acceptable) continue;
    chain.plan = next;
    chain.energy = energy;
  }
}

bool Annealing::run_round() {
  return search_.run_round(static_cast<int>(chains_.size()), kEvaluationsARound,
                           [&](int job, Worker& worker) {
                             // The job works on a copy, so that threads do not write to one cache line.
                             Chain chain = chains_[job];
                             anneal(chain, worker);
                             chains_[job] = std::move(chain);
                           });
}

void search_anneal(Search& search) {
  for (Annealing annealing(search); annealing.run_round();) {
  }
}

}  // namespace sim::search
