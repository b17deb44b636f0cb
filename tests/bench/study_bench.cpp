#include "tests/bench/program.h"

namespace sim::test {
namespace {

void sweep_1000_points(benchmark::State& state) {
  const ScratchFile rows(".csv");
  run_program(state, {"sweep", example_path("grpo-7b"), "--vary",
                      "workload.response_length.mean=600..2550:50", "--vary", "cluster.nodes=1..16:x2",
                      "--vary", "placement.generate.memory_fraction=0.4..0.8:0.1", "--output", rows.path});
}

/// Of estimated costs, whose memory table is the longest.
void analyze_million_instances(benchmark::State& state) {
  const ScratchFile trace(".h5");
  run_once({"run", example_path("grpo-7b"), "--set", "workload.iterations=200000", "--trace", trace.path});
  run_program(state, {"analyze", trace.path});
}

BENCHMARK(sweep_1000_points)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(analyze_million_instances)->Unit(benchmark::kMillisecond)->UseRealTime();

}  // namespace
}  // namespace sim::test
