#include <algorithm>

#include "sim/search/strategies/anneal.h"
#include "sim/search/strategies/built_in.h"
#include "sim/search/strategies/exact.h"

namespace sim::search {

/// Annealing finds a good plan early, which lets branch and bound cut more. A proof is less likely in a
/// larger space, so there branch and bound gets a smaller share of the evaluations.
void search_auto(Search& search) {
  std::int64_t layouts = 0;
  for (const Candidates& rpc : search.rpcs()) {
    for (const Shape& shape : rpc.shapes) layouts += std::ssize(shape.layouts);
  }
  const std::int64_t evaluations = std::clamp<std::int64_t>(2'000'000 / layouts, 20, 8000);
  Annealing annealing(search);
  BranchAndBound tree(search);
  while (annealing.run_round() && tree.run_round(evaluations)) {
  }
}

}  // namespace sim::search
