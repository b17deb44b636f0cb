#pragma once

#include "sim/search/strategy.h"

namespace sim::search {

/// Chains that cool again and again, each time for longer, so that no budget need be known. It refers to the
/// search.
class Annealing {
 public:
  explicit Annealing(Search& search) : search_(search), chains_(search.width()) {}

  /// False once the search is over.
  bool run_round();

 private:
  struct Chain {
    Picks plan;
    double energy = kNever;
    double temperature = 0;
    double cooling = 0;  ///< The factor of each step.
    double steps = 0;    ///< Of this cooling.
  };

  void reheat(Chain& chain, Worker& worker) const;
  void anneal(Chain& chain, Worker& worker) const;

  Search& search_;
  std::vector<Chain> chains_;
};

}  // namespace sim::search
