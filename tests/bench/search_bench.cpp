#include <benchmark/benchmark.h>

#include "sim/search/judge.h"
#include "tests/support/search.h"

namespace sim::test {
namespace {

/// Makespan and peak memory of six-RPC PPO, on so many nodes.
void evaluate_random_plans(benchmark::State& state) {
  const Scenario scenario = six_rpc_ppo(static_cast<int>(state.range(0)));
  const Costing costing(scenario);
  const search::Space space(scenario, costing, {});
  search::Judge judge(space, search::Objective::time);
  // Too many for the branch predictor to learn.
  const std::vector<search::Picks> plans = random_plans(space, 20'000, 0);
  std::size_t next = 0;
  for ([[maybe_unused]] auto run : state)
    benchmark::DoNotOptimize(judge.evaluate(plans[next++ % plans.size()]));
  state.SetItemsProcessed(state.iterations());
}

void evaluate_by_iterations(benchmark::State& state) {
  Scenario scenario = six_rpc_ppo(2);
  scenario.iterations = static_cast<int>(state.range(0));
  const Costing costing(scenario);
  const search::Space space(scenario, costing, {});
  search::Judge judge(space, search::Objective::time);
  const std::vector<search::Picks> plans = random_plans(space, 20'000, 0);
  std::size_t next = 0;
  for ([[maybe_unused]] auto run : state)
    benchmark::DoNotOptimize(judge.evaluate(plans[next++ % plans.size()]));
}

void search_by_threads(benchmark::State& state) {
  const Scenario scenario = six_rpc_ppo(16);
  for ([[maybe_unused]] auto run : state) {
    const search::Answer answer = search_with(
        "random", scenario, {.run = {.evaluations = 2'000'000, .threads = static_cast<int>(state.range(0))}});
    state.SetIterationTime(answer.search_time.count());
  }
}

BENCHMARK(evaluate_random_plans)->Arg(2)->Arg(16)->Arg(128);
BENCHMARK(evaluate_by_iterations)->Arg(5)->Arg(32)->Arg(1000);
BENCHMARK(search_by_threads)->Arg(1)->Arg(2)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace sim::test
