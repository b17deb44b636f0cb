#include <benchmark/benchmark.h>

#include "tests/support/estimates.h"

namespace sim::test {
namespace {

void estimate(benchmark::State& state, const Call& call) {
  const Sequences sequences(call.workload, 0);
  for ([[maybe_unused]] auto run : state) benchmark::DoNotOptimize(estimate_rpc(call.setup(), sequences));
}

void estimate_training_7b(benchmark::State& state) {
  estimate(state, Call("qwen2.5-7b", RpcType::train, 16, Backend::fsdp));
}
void estimate_training_70b(benchmark::State& state) {
  estimate(state, Call("llama-3.1-70b", RpcType::train, 64).split(4, 4));
}
void estimate_training_deepseek(benchmark::State& state) {
  estimate(state, Call("deepseek-v3", RpcType::train, 512).split(2, 16, 1, 16));
}

/// With the drawing of the lengths.
void estimate_8192_requests(benchmark::State& state) {
  Call call("qwen2.5-7b", RpcType::generate, 16);
  call.workload = {.prompts = 512,
                   .samples_per_prompt = 16,
                   .prompt_length = Lengths::fixed(512),
                   .response_length = Lengths{.mean = 6000, .max = 32768, .at_max = 0.01}};
  call.split(2);
  for ([[maybe_unused]] auto run : state) benchmark::DoNotOptimize(call.cost());
}

BENCHMARK(estimate_training_7b)->Unit(benchmark::kMicrosecond);
BENCHMARK(estimate_training_70b)->Unit(benchmark::kMicrosecond);
BENCHMARK(estimate_training_deepseek)->Unit(benchmark::kMicrosecond);
BENCHMARK(estimate_8192_requests)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace sim::test
