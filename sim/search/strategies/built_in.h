// The built-in strategies see no more than a plug-in does.
#pragma once

#include "sim/search/strategy.h"

namespace sim::search {

void search_auto(Search& search);
void search_anneal(Search& search);
void search_exact(Search& search);
void search_greedy(Search& search);
void search_mcmc(Search& search);
void search_random(Search& search);

inline constexpr Strategy kGreedy{"greedy", "the usual colocated plan, tuned until it fits: the baseline",
                                  search_greedy};

/// The default comes first.
inline std::vector<Strategy> built_in_strategies() {
  return {{"auto", "anneal and exact in turns; it stops once the optimum is proven", search_auto},
          {"anneal", "simulated annealing that also moves whole models and the boundaries between pools",
           search_anneal},
          {"exact", "branch and bound, with symmetry removed", search_exact},
          kGreedy,
          {"mcmc", "Metropolis sampling that redraws one RPC at a time", search_mcmc},
          {"random", "independent random plans", search_random}};
}

}  // namespace sim::search
