// What the host adds to an engine's steps, a trainer's passes and a sync, by release.
#include <gmock/gmock.h>

#include "tests/support/estimates.h"

namespace sim::test {
namespace {

constexpr int kSteps = 1000;

/// One replica decodes `sequences` responses of kSteps tokens, at no cost on the host.
Call decoding(Backend backend, int sequences, int tp = 1) {
  Call call("qwen2.5-7b", RpcType::generate, tp, backend);
  call.split(tp).execution.max_sequences = 1024;
  call.workload = {
      .prompts = sequences, .prompt_length = Lengths::fixed(1), .response_length = Lengths::fixed(kSteps)};
  Constants& constants = call.constants;
  constants.step_overhead = constants.sequence_overhead = constants.context_overhead = 0;
  constants.streaming_overhead = 0;
  constants.launch_overhead = constants.collective_launch_overhead = 0;
  return call;
}

/// Gives the seconds that `value` for `constant` adds to the call.
double added_by(Call call, double Constants::*constant, double value) {
  double& changed = std::invoke(constant, call.constants);
  changed = 0;
  const double without = call.seconds();
  changed = value;
  return call.seconds() - without;
}

TEST(EngineSteps, SchedulingAheadHidesItsShareOfTheHostsTime) {
  Call call = decoding(Backend::vllm, 1);
  call.constants.scheduling_overlap = 0.75;
  call.software.backends.vllm = {0, 13};
  EXPECT_NEAR(added_by(call, &Constants::step_overhead, 1e-3), kSteps * 1e-3, 1e-6);
  call.software.backends.vllm = {0, 14};
  EXPECT_NEAR(added_by(call, &Constants::step_overhead, 1e-3), kSteps * 0.25e-3, 1e-6);
  call.execution.async_scheduling = false;
  EXPECT_NEAR(added_by(call, &Constants::step_overhead, 1e-3), kSteps * 1e-3, 1e-6);
}

TEST(EngineSteps, AHostSlowerThanTheDeviceSetsThePaceEvenIfItRunsAhead) {
  Call call = decoding(Backend::sglang, 1);
  call.constants.scheduling_overlap = 1;
  call.constants.step_overhead = 0.02;
  EXPECT_NEAR(call.seconds(), kSteps * 0.02, 1e-6);
}

TEST(EngineSteps, RaysExecutorAndVerlsOwnDoNotScheduleAhead) {
  const auto runs_ahead = [](std::string_view framework, std::string_view release, int tp) {
    Call call = decoding(Backend::vllm, 1, tp);
    call.under(framework, release).software.backends.vllm = {0, 17};
    return call.setup().behaviour.engine.steps.schedules_ahead;
  };
  EXPECT_TRUE(runs_ahead("nemo-rl", "0.6", 1));
  EXPECT_FALSE(runs_ahead("nemo-rl", "0.6", 2));
  EXPECT_FALSE(runs_ahead("verl", "0.7", 2));
  EXPECT_TRUE(runs_ahead("verl", "0.7.1", 2));
}

TEST(EngineSteps, APiecewiseGraphLeavesThreeLaunchesALayer) {
  Call call = decoding(Backend::vllm, 1);
  call.constants.launch_overhead = 300e-6;
  call.software.backends.vllm = {0, 10};
  EXPECT_NEAR(call.seconds(), kSteps * 3 * call.shape.layers * 300e-6, 1e-6);
  call.software.backends.vllm = {0, 11};
  EXPECT_EQ(added_by(call, &Constants::launch_overhead, 300e-6), 0);
}

TEST(EngineSteps, ABatchAboveTheLargestGraphLaunchesEveryKernel) {
  const auto launching = [](int sequences, int largest_graph) {
    Call call = decoding(Backend::vllm, sequences);
    call.execution.largest_graph = largest_graph;
    return added_by(call, &Constants::launch_overhead, 300e-6);
  };
  EXPECT_EQ(launching(512, 0), 0);
  EXPECT_GT(launching(513, 0), 10);
  EXPECT_EQ(launching(513, 1024), 0);
  EXPECT_GT(launching(9, 8), 10);
}

TEST(EngineSteps, OnlyAnEngineWithoutAFrameworkStreamsItsTokens) {
  Call call = decoding(Backend::vllm, 10);
  call.execution.async_scheduling = false;
  EXPECT_NEAR(added_by(call, &Constants::streaming_overhead, 1e-5), kSteps * 10 * 1e-5, 1e-6);
  EXPECT_EQ(added_by(call.under("verl", "0.9"), &Constants::streaming_overhead, 1e-5), 0);
}

TEST(EngineSteps, AdaptersCostTheSameInEveryLayerOfEveryStep) {
  Call call = decoding(Backend::vllm, 10);
  EXPECT_EQ(added_by(call, &Constants::adapter_overhead, 1e-4), 0);
  call.shape.lora_rank = 8;
  EXPECT_NEAR(added_by(call, &Constants::adapter_overhead, 1e-4), kSteps * call.shape.layers * 1e-4, 1e-6);
}

TEST(EngineSteps, VerlsAllReducesGoThroughNcclBefore071) {
  const auto all_reducing = [](std::string_view release) {
    return decoding(Backend::vllm, 8, 4).under("verl", release).cost().time[TimePart::tp];
  };
  EXPECT_GT(all_reducing("0.7"), 1.5 * all_reducing("0.7.1"));
}

/// PyTorch's FLOP counter gives 7 products, not 8, for a checkpointed MLP of two matmuls.
TEST(Passes, FsdpDoesNotRecomputeALayersLastMatmulAndMegatronDoes) {
  const auto recomputed_share = [](Backend backend) {
    Call call("llama-2-7b", RpcType::train, 1, backend);
    Device& device = call.cluster.pools[0].device;
    device.bf16_flops.per_second /= 1e6;
    // On so slow a device and such short sequences, only the matmuls' FLOPs count.
    call.workload.prompt_length = call.workload.response_length = Lengths::fixed(1);
    call.constants.matmul_tail = call.constants.attention_ramp = 0;
    const double plain = call.seconds();
    call.execution.recompute.whole_layers = Recompute::kEveryLayer;
    const double every_matmul = 2.0 * 256 * 2 * 32 * (4 * 4096 * 4096 + 3 * 4096 * 11008);
    return (call.seconds() - plain) /
           (device.bf16_flops * call.constants.matmul_efficiency).time_for(every_matmul).count();
  };
  EXPECT_NEAR(recomputed_share(Backend::megatron), 1, 1e-3);
  EXPECT_NEAR(recomputed_share(Backend::fsdp), 1 - 11008.0 / (4 * 4096 + 3 * 11008), 1e-3);
}

TEST(Passes, VerlsFsdp1GathersEachOfFourteenAdapterMatricesApart) {
  Call call("qwen2.5-0.5b", RpcType::infer, 8, Backend::fsdp);
  call.under("verl", "0.9").shape.lora_rank = 8;
  call.workload.response_length = Lengths::fixed(8);
  call.workload.prompt_length = Lengths::fixed(8);
  call.constants.launch_overhead = 0;
  const double micro_batches = 256.0 / 8;
  const auto units = [&](int fsdp_version) {
    call.execution.fsdp_version = fsdp_version;
    // So slow a host sets the pace alone.
    return added_by(call, &Constants::unit_overhead, 10) / 10 / micro_batches;
  };
  EXPECT_NEAR(units(2), 2 + call.shape.layers, 0.01);
  EXPECT_NEAR(units(1), 2 + 15 * call.shape.layers, 0.01);
}

TEST(Passes, ARealRouterLoadsOneRankMoreAndABenchmarksDoesNot) {
  Call call("deepseek-v3", RpcType::infer, 32, Backend::megatron);
  call.split(1, 1, 1, 32);
  const auto exchanging = [&] { return call.cost().time[TimePart::ep].count(); };
  EXPECT_EQ(call.constants.router_skew, 0);
  call.constants.router_skew = 1.25;
  const double skewed = exchanging();
  call.constants.router_skew = 0;
  call.constants.expert_imbalance *= 1 + 1.25 * std::log(32) * std::sqrt(32.0 / 256);
  EXPECT_NEAR(exchanging() / skewed, 1, 1e-9);
}

TEST(Passes, VerlsControllerStopsHandlingPaddedBatchesIn09) {
  const auto padded_batches = [](Backend backend, std::string_view release) {
    Call call("qwen2.5-7b", RpcType::infer, 8, backend);
    return added_by(call.under("verl", release), &Constants::batch_token_overhead, 1e-6) / (256 * 2048e-6);
  };
  EXPECT_NEAR(padded_batches(Backend::fsdp, "0.8"), 1, 1e-6);
  EXPECT_NEAR(padded_batches(Backend::megatron, "0.8"), 2, 1e-6);
  EXPECT_EQ(padded_batches(Backend::fsdp, "0.9"), 0);
}

}  // namespace
}  // namespace sim::test
