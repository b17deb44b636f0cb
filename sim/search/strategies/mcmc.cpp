#include "sim/search/strategies/built_in.h"
#include "sim/search/strategies/energy.h"

namespace sim::search {

void search_mcmc(Search& search) {
  constexpr double kTemperature = 0.01;
  std::vector<std::pair<Picks, double>> chains(search.width(),
                                               {search.best(), energy_of(search.best_score())});
  const auto walk = [&](int job, Worker& worker) {
    auto [plan, energy] = chains[job];
    if (plan.empty()) {
      plan.resize(search.rpcs().size());
      for (int rpc = 0; rpc < std::ssize(plan); ++rpc) worker.redraw(plan, rpc);
    }
    for (Picks next; worker.keep_going();) {
      next = plan;
      worker.redraw(next, worker.below(plan.size()));
      const double next_energy = energy_of(worker.evaluate(next));
      if (next_energy > acceptable_energy(energy, kTemperature, worker)) continue;
      plan.swap(next);
      energy = next_energy;
    }
    chains[job] = {plan, energy};
  };
  while (search.run_round(search.width(), 4000, walk)) {
  }
}

}  // namespace sim::search
