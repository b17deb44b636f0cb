#include <fstream>

#include <fmt/format.h>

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

/// The log is made up, with times that follow its lengths.
void calibrate_on_20_steps(benchmark::State& state) {
  const ScratchFile log(".log");
  std::ofstream lines(log.path);
  for (int step = 1; step <= 20; ++step) {
    const double mean = 4500 + 50 * step;
    lines << fmt::format(
        "step:{} - response_length/mean:{} - response_length/max:20480 - response_length/clip_ratio:0.02 - "
        "prompt_length/mean:400 - prompt_length/max:512 - timing_s/gen:{} - timing_s/old_log_prob:{} - "
        "timing_s/update_actor:{} - timing_s/step:{}\n",
        step, mean, 400 + 0.04 * mean, 0.01 * mean, 0.04 * mean, 410 + 0.09 * mean);
  }
  lines.close();
  run_program(state, {"calibrate", example_path("studies/32b-colocated"), "--log", log.path});
}

BENCHMARK(calibrate_on_20_steps)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(sweep_1000_points)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(analyze_million_instances)->Unit(benchmark::kMillisecond)->UseRealTime();

}  // namespace
}  // namespace sim::test
