// A strategy as a plug-in. CMakeLists.txt in this folder builds it; then:
//   sim search job.yaml --plugin libhill_climb.so --strategy hill-climb
#include "sim/search/strategy.h"

namespace {

using namespace sim::search;

bool is_better(const Score& a, const Score& b) {
  return a.cost < kNever && (a.overflow != b.overflow ? a.overflow < b.overflow : a.cost < b.cost);
}

/// Each job starts from the best plan so far, redraws one RPC at a time, and keeps what helps.
void climb(const Search& search, Worker& worker) {
  Picks plan = search.best();
  Score score = search.best_score();
  if (plan.empty()) {
    plan.resize(search.rpcs().size());
    for (int rpc = 0; rpc < std::ssize(plan); ++rpc) worker.redraw(plan, rpc);
  }
  while (worker.keep_going()) {
    Picks next = plan;
    worker.redraw(next, worker.below(plan.size()));
    const Score next_score = worker.evaluate(next);
    if (score.cost < kNever && !is_better(next_score, score)) continue;
    plan = next;
    score = next_score;
  }
}

void hill_climb(Search& search) {
  while (
      search.run_round(search.width(), 1000, [&](int /*job*/, Worker& worker) { climb(search, worker); })) {
  }
}

}  // namespace

SIM_PLUGIN({"hill-climb", "redraws one RPC at a time, and keeps what helps", hill_climb})
