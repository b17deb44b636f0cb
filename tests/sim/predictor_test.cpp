#include "sim/calibrate/predictor.h"

#include <gmock/gmock.h>

#include "sim/base/document/source.h"
#include "sim/calibrate/linear_times.h"
#include "sim/simulate.h"

namespace sim::test {
namespace {

ScenarioFile predicted_job() {
  return read_scenario(parse_yaml(decode_source("job", R"(
framework: verl
cluster: {device: h100-80gb}
models: {actor: qwen2.5-1.5b}
algorithm: grpo
workload: {prompts: 16, samples_per_prompt: 4, prompt_length: 100, response_length: {mean: 200, max: 1000}}
placement:
  generate: {mesh: all, tp: 2, memory_fraction: 0.4}
  train: {mesh: all, backend: fsdp, micro_batch: 4}
  old_log_prob: {like: train}
)")));
}

TEST(Predictor, AgreesWithAFreshSimulationWhateverItPredictedBefore) {
  const Observation observation{
      predicted_job().scenario,
      {{.kind = Phase::Kind::rpc}, {.kind = Phase::Kind::sync}, {.kind = Phase::Kind::step}}};
  Predictor predictor(observation);
  const auto check = [&](const ConstantValues& constants, Predictor::Generation generation) {
    ScenarioFile file = predicted_job();
    file.scenario.calibration = constants;
    const Result result = simulate(file);
    EXPECT_THAT(predictor.predict(constants, generation),
                testing::ElementsAre(Seconds(result.rpcs[0].time).count(),
                                     Seconds(result.rpcs[0].sync).count(), result.step.count()));
  };
  check({{"hopper", {{"matmul_efficiency", 0.3}}}}, Predictor::Generation::estimated);
  check({}, Predictor::Generation::estimated);
  check({{"verl", {{"call_overhead", 5}, {"sync_overhead", 7}}}}, Predictor::Generation::as_last_time);
}

TEST(LinearTimes, KeepsBothAnchorsRightAndAnIdleFactorIdle) {
  LinearTimes linear({1, 1, 1}, {{10}});
  linear.measure_slopes(0, 2, {{13}});
  linear.measure_slopes(1, 3, {{12}});
  EXPECT_DOUBLE_EQ(linear.at(std::array{3.0, 2.0, 9.0})[0][0], 17);
  EXPECT_DOUBLE_EQ(linear.move_to({3, 2, 9}, {{20}}), 0.15);
  EXPECT_DOUBLE_EQ(linear.at(std::array{3.0, 2.0, 1.0})[0][0], 20);
  EXPECT_DOUBLE_EQ(linear.at(std::array{1.0, 1.0, 1.0})[0][0], 10);
}

}  // namespace
}  // namespace sim::test
