#include <gmock/gmock.h>

#include "models/architecture/module_tree.h"
#include "scenarios/frameworks/framework.h"
#include "sim/base/text.h"
#include "tests/support/estimates.h"

namespace sim::test {
namespace {

RpcType any_type(Random& random) { return random.pick({RpcType::train, RpcType::infer, RpcType::generate}); }

TEST(Time, TrainingFlopsAreSixTimesParametersAndTokensPlusAttention) {
  const Call call("llama-2-7b", RpcType::train, 8);
  const double in_matmuls = 32.0 * (4 * 4096 * 4096 + 3 * 4096 * 11008) + 32000.0 * 4096;
  const double causal_attention = 32 * 6.0 * 4096 * 2048;
  EXPECT_NEAR(call.cost().model_flops / (256.0 * 2048 * (6 * in_matmuls + causal_attention)), 1, 1e-9);
}

TEST(Time, NothingBeatsTheFlopLimit) {
  Random random(9);
  for (int i = 0; i < 200; ++i) {
    const Call call = random_call(random, any_type(random));
    const Device& device = call.setup().device();
    const FlopRate peak =
        (call.execution.precision == Precision::fp8 ? device.fp8_flops : device.bf16_flops) *
        call.execution.mesh.size();
    EXPECT_GT(call.seconds(), peak.time_for(call.cost().model_flops).count()) << i;
  }
}

TEST(Time, DecodingReadsTheWeightsAndTheCacheInEveryStep) {
  for (const int prompts : {1, 16, 128}) {
    Call call("llama-3.1-8b", RpcType::generate, 1);
    call.workload.prompts = prompts;
    const double weights = 2 * (static_cast<double>(count_parameters(call.shape)) - 128256.0 * 4096);
    const double cache = prompts * 1023.5 * 32 * 2 * 8 * 128 * 2;
    const double limit = call.setup().device().memory_bandwidth.time_for(2048 * (weights + cache)).count();
    EXPECT_GT(call.seconds(), limit);
    EXPECT_LT(call.seconds(), 2.5 * limit);
  }
}

TEST(Time, FasterHardwareIsNeverSlower) {
  const std::vector<std::function<void(Pool&)>> upgrades{
      [](Pool& pool) { pool.device.bf16_flops.per_second *= 1.5; },
      [](Pool& pool) { pool.device.fp8_flops.per_second *= 1.5; },
      [](Pool& pool) { pool.device.memory_bandwidth.per_second *= 1.5; },
      [](Pool& pool) { pool.device.scale_up_bandwidth.per_second *= 1.5; },
      [](Pool& pool) { pool.network.per_second *= 1.5; }};
  Random random(10);
  for (int i = 0; i < 150; ++i) {
    const Call call = random_call(random, any_type(random));
    const double seconds = call.seconds();
    for (std::size_t upgrade = 0; upgrade < upgrades.size(); ++upgrade) {
      Call faster = call;
      upgrades[upgrade](faster.cluster.pools[0]);
      EXPECT_LE(faster.seconds(), seconds * (1 + 1e-9)) << "call " << i << ", upgrade " << upgrade;
    }
  }
}

TEST(Time, LessWorkIsNeverSlower) {
  const std::vector<std::function<void(Call&)>> cuts{
      [](Call& call) { call.workload.prompts /= 2; },
      [](Call& call) { call.workload.prompt_length = Lengths::fixed(call.workload.prompt_length->max / 2); },
      [](Call& call) {
        call.workload.response_length = Lengths{.mean = call.workload.response_length->mean / 2,
                                                .max = call.workload.response_length->max / 2};
      },
      [](Call& call) { call.shape.vocab /= 2; }, [](Call& call) { call.execution.recompute = {}; }};
  constexpr double kSamplingNoise = 0.02;
  Random random(11);
  for (int i = 0; i < 150; ++i) {
    const Call call = random_call(random, any_type(random));
    const double seconds =
        call.seconds() * (call.workload.response_length->is_fixed() ? 1 + 1e-9 : 1 + kSamplingNoise);
    for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
      Call lighter = call;
      cuts[cut](lighter);
      EXPECT_LE(lighter.seconds(), seconds) << "call " << i << ", cut " << cut;
    }
  }
}

TEST(Time, EachHalfOfAnEstimateIsAsInTheWhole) {
  Random random(12);
  for (int i = 0; i < 50; ++i) {
    const Call call = random_call(random, random.pick({RpcType::train, RpcType::infer}));
    const ModuleTree tree = build_tree(call.shape, call.execution, call.type, call.constants);
    const auto only = [&](Wanted wanted) {
      return estimate_rpc(call.setup(), tree, Sequences(call.workload, 0), nullptr, wanted);
    };
    const RpcCost whole = call.cost();
    EXPECT_EQ(only(Wanted::time).duration, whole.duration) << i;
    EXPECT_EQ(only(Wanted::memory).stages.back().active.total(), whole.stages.back().active.total()) << i;
  }
}

TEST(Time, AGroupThatCrossesNodesPaysForTheNetwork) {
  Call call("llama-3.1-8b", RpcType::train, 16);
  call.execution.mesh = Mesh::range(0, 8);
  const Seconds inside = call.split(8).cost().time[TimePart::tp];
  call.execution.mesh = Mesh::range(4, 8);
  EXPECT_GT(call.cost().time[TimePart::tp], 1.5 * inside);
}

TEST(Time, TheCollectivesBesideGradientsHideWithoutOverlap) {
  // Of the tp collectives of a layer: one all-reduce in two, or two in five with sequence parallelism.
  for (const auto& [splits_sequence, beside] : {std::pair(false, 1.0 / 2), std::pair(true, 2.0 / 5)}) {
    Call call("llama-3.1-70b", RpcType::train, 8, Backend::megatron);
    call.split(8).execution.overlap = false;
    call.execution.sequence_parallel = splits_sequence;
    call.constants.gradient_overlap = 0;
    const Seconds all = call.cost().time[TimePart::tp];
    call.constants.gradient_overlap = 0.5;
    EXPECT_NEAR(call.cost().time[TimePart::tp] / all, 1 - 0.5 * beside, 0.005);
  }
}

TEST(Time, FlashAttention2SlowsLongSequencesOnlyOnDevicesNewerThanIt) {
  const auto slowdown = [](std::string_view device, Backend backend, RpcType type) {
    Call call("qwen2.5-7b", type, 8, backend);
    call.cluster.pools[0].device = find_device_preset(device).device;
    call.workload.response_length = Lengths::fixed(32'000);
    call.constants = resolve_constants(call.setup().device(), backend, "verl");
    const double with_flash2 = call.seconds();
    call.constants.fsdp_uses_flash2 = call.constants.megatron_uses_flash2 = false;
    return with_flash2 / call.seconds();
  };
  for (const Backend backend : {Backend::fsdp, Backend::megatron}) {
    EXPECT_GT(slowdown("h100-80gb", backend, RpcType::train), 1.1);
    EXPECT_EQ(slowdown("a100-80gb", backend, RpcType::train), 1);
  }
  EXPECT_EQ(slowdown("h100-80gb", Backend::vllm, RpcType::infer), 1);
}

TEST(Time, TheLongestResponseSetsAFloorThatMoreReplicasCannotLower) {
  const auto on = [](int devices) {
    Call call("qwen2.5-7b", RpcType::generate, devices);
    call.workload = {.prompts = 256,
                     .samples_per_prompt = 8,
                     .prompt_length = Lengths::fixed(200),
                     .response_length = Lengths{.mean = 2000, .max = 16000, .at_max = 0.01},
                     .length_correlation = 0.6};
    return call.cost();
  };
  const RpcCost many = on(128);
  EXPECT_GT(many.time.total(), 0.85 * on(64).time.total());
  EXPECT_GT(many.generation->tail, many.generation->saturated);
}

TEST(Time, ASmallCacheCausesPreemptionsAndEagerStepsAreSlower) {
  Call call("qwen2.5-7b", RpcType::generate, 1);
  const RpcCost roomy = call.cost();
  EXPECT_EQ(roomy.generation->preemptions, 0);
  call.execution.memory_fraction = 0.25;
  EXPECT_GT(call.cost().generation->preemptions, 0);
  EXPECT_GT(call.cost().duration, roomy.duration);

  Call small("qwen2.5-0.5b", RpcType::generate, 8);
  const double with_graphs = small.seconds();
  small.execution.cuda_graph = false;
  EXPECT_GT(small.seconds(), 1.3 * with_graphs);
}

TEST(Overlap, VerlLeavesMegatronsGradientReductionExposed) {
  Call call("qwen2.5-7b", RpcType::train, 16);
  const auto exposed_dp = [&] { return call.cost().time[TimePart::dp]; };
  call.under("verl", "0.9");
  const Seconds by_default = exposed_dp();
  call.execution.dp_overlap = true;
  EXPECT_LT(exposed_dp(), by_default);
  call.execution.overlap = false;
  EXPECT_EQ(exposed_dp(), by_default);
}

TEST(Constants, ThoseOfKernelsMoveAnEngineAndATrainerAsTheySay) {
  const auto slows = [](RpcType type, double Constants::*constant, double factor) {
    Call call("qwen3-30b-a3b", type, 4, type == RpcType::generate ? Backend::vllm : Backend::megatron);
    call.split(4);
    const double before = call.seconds();
    call.constants.*constant *= factor;
    return call.seconds() > before;
  };
  for (const RpcType type : {RpcType::generate, RpcType::train}) {
    for (const auto rate :
         {&Constants::matmul_efficiency, &Constants::memory_efficiency, &Constants::expert_speed,
          &Constants::attention_efficiency, &Constants::attention_speed, &Constants::scale_up_efficiency})
      EXPECT_TRUE(slows(type, rate, 0.5));
    for (const auto cost : {&Constants::kernel_latency, &Constants::matmul_tail, &Constants::ridge_penalty,
                            &Constants::attention_ramp, &Constants::scale_up_latency})
      EXPECT_TRUE(slows(type, cost, 2));
  }
  EXPECT_TRUE(slows(RpcType::generate, &Constants::cache_read_efficiency, 0.5));
  EXPECT_TRUE(slows(RpcType::generate, &Constants::decode_ramp, 2));
  EXPECT_TRUE(slows(RpcType::generate, &Constants::all_reduce_passes, 1.1));
  EXPECT_TRUE(slows(RpcType::generate, &Constants::fused_expert_passes, 2));
  EXPECT_FALSE(slows(RpcType::train, &Constants::fused_expert_passes, 2));
}

TEST(Constants, EveryOwnerResolvesAndAnOverrideWins) {
  for (const DevicePreset& preset : device_presets()) {
    for (const std::string& backend : all_names<Backend>()) {
      for (const std::string& framework : framework_names()) {
        const Constants constants = resolve_constants(preset.device, parse_enum<Backend>(backend), framework,
                                                      {{"device", {{"matmul_efficiency", 0.25}}}});
        EXPECT_EQ(constants.matmul_efficiency, 0.25);
        EXPECT_GT(constants.attention_efficiency, 0);
      }
    }
  }
}

TEST(Constants, BuiltInValuesHaveRealOwners) {
  EXPECT_NO_THROW(check_owners(built_in_constant_values(), framework_names()));
  EXPECT_THROW(check_owners({{"vllm", {{"backward_slowdown", 1}}}}, {}), BadValue);
}

TEST(Constants, ASwitchIsSpeltAsANumber) {
  const auto is_on = [](double value) {
    return resolve_constants(device_presets().front().device, Backend::fsdp, "none",
                             {{"none", {{"unfused_layers", value}}}})
        .unfused_layers;
  };
  EXPECT_FALSE(is_on(0));
  EXPECT_TRUE(is_on(1));
  EXPECT_TRUE(is_on(0.5));
}

}  // namespace
}  // namespace sim::test
