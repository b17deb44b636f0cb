// The real program from start to exit, and how the replay scales.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "sim/plan/replay.h"
#include "tests/bench/program.h"
#include "tests/support/scenarios.h"

namespace sim::test {
namespace {

void million_instances(benchmark::State& state) {
  run_program(state,
              {"run", example_path("given-costs"), "--set", "workload.iterations=250000", "--no-trace"});
}

void million_instances_traced(benchmark::State& state) {
  const ScratchFile trace(".h5");
  run_program(state, {"run", example_path("given-costs"), "--set", "workload.iterations=250000", "--trace",
                      trace.path});
}

void deepseek_on_512_gpus(benchmark::State& state) {
  run_program(state, {"run", example_path("deepseek-v3"), "--trace", "/dev/null"});
}

/// All that `sim run --no-trace` does between reading the file and printing.
void replay_whole(benchmark::State& state, const ScenarioFile& file) {
  for ([[maybe_unused]] auto run : state) {
    Replay replay(file);
    benchmark::DoNotOptimize(evaluate(replay.evaluator()));
  }
}

void replay_by_iterations(benchmark::State& state) {
  replay_whole(state, example("given-costs", {fmt::format("workload.iterations={}", state.range(0))}));
}

void replay_by_devices(benchmark::State& state) {
  const std::int64_t devices = state.range(0);
  replay_whole(state,
               example("given-costs", {fmt::format("cluster.nodes={}", devices / 8),
                                       fmt::format("placement.generate.mesh=0-{}", devices / 2 - 1),
                                       fmt::format("placement.train.mesh={}-{}", devices / 2, devices - 1),
                                       "workload.iterations=32"}));
}

void replay_200_scattered_rpcs(benchmark::State& state) {
  Random random(0);
  std::string models;
  std::string rpcs;
  std::string placement;
  for (int i = 0; i < 200; ++i) {
    std::vector<DeviceRun> runs(8);
    for (DeviceRun& run : runs) {
      run.first = random.between(0, 248);
      run.end = run.first + random.between(1, 8);
    }
    models += fmt::format("  m{}: {{}}\n", i);
    rpcs += fmt::format("  r{0}: {{type: infer, model: m{0}, after: [{1}]}}\n", i,
                        i > 0 ? fmt::format("r{}", random.between(0, i - 1)) : "");
    placement += fmt::format("  r{}: {{mesh: \"{}\", cost: {{time: {}ms, static: 1GiB, active: 9GiB}}}}\n", i,
                             Mesh(runs).to_string(), random.between(1, 999));
  }
  replay_whole(state,
               parse(fmt::format("cluster: {{device: h200, nodes: 32}}\nmodels:\n{}rpcs:\n{}placement:\n{}",
                                 models, rpcs, placement)));
}

BENCHMARK(million_instances)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(million_instances_traced)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(deepseek_on_512_gpus)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(replay_by_iterations)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(replay_by_devices)->Arg(16)->Arg(16'384)->Unit(benchmark::kMicrosecond);
BENCHMARK(replay_200_scattered_rpcs)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace sim::test
