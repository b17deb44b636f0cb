#include "sim/search/strategies/built_in.h"

namespace sim::search {

void search_random(Search& search) {
  const std::span<const Candidates> rpcs = search.rpcs();
  const auto sample = [&](int /*job*/, Worker& worker) {
    for (Picks plan(rpcs.size()); worker.keep_going(); worker.evaluate(plan)) {
      for (int rpc = 0; rpc < std::ssize(rpcs); ++rpc) {
        if (rpcs[rpc].mesh_leader < 0) worker.redraw(plan, rpc);
      }
    }
  };
  while (search.run_round(4 * search.width(), 2000, sample)) {
  }
}

}  // namespace sim::search
