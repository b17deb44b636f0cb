#include <gmock/gmock.h>

#include "models/memory/memory_tree.h"
#include "models/memory/pass_memory.h"
#include "models/serving/generation_memory.h"
#include "tests/support/estimates.h"

namespace sim::test {
namespace {

/// Korthikanti et al. 2022, table 2: the bytes that one layer keeps, in units of s x b x h.
TEST(Activations, FollowTheFormulasOfKorthikanti) {
  constexpr double kS = 2048;
  constexpr double kB = 4;
  constexpr double kH = 6144;
  constexpr double kScores = 5 * 64 * kS / kH;
  const auto kept = [&](int tp, bool sequence_parallel, Recompute recompute) {
    Call call({.layers = 48,
               .hidden = 6144,
               .heads = 64,
               .kv_heads = 64,
               .head_dim = 96,
               .ffn = 24576,
               .vocab = 51200,
               .gated = false,
               .dropout = true},
              RpcType::train, tp);
    call.split(tp);
    call.execution.flash_attention = false;
    call.execution.sequence_parallel = sequence_parallel;
    call.execution.recompute = recompute;
    const ModuleTree tree = build_tree(call.shape, call.execution, call.type, call.constants);
    const Block& layer = tree.blocks[kFirstLayerBlock];
    const Load load = Load::of_sequence(kS, kEveryToken) * kB;
    return block_memory(layer, layer.forward, load, true, recompute.whole_layers > 0).saved.at(load) /
           (kS * kB * kH);
  };
  const Recompute selective{.parts = {LayerPart::attention}};
  EXPECT_DOUBLE_EQ(kept(1, false, {}), 34 + kScores);
  EXPECT_DOUBLE_EQ(kept(8, false, {}), 10 + 24 / 8.0 + kScores / 8);
  EXPECT_DOUBLE_EQ(kept(8, true, {}), (34 + kScores) / 8);
  EXPECT_DOUBLE_EQ(kept(8, false, selective), 10 + 24 / 8.0);
  EXPECT_DOUBLE_EQ(kept(8, true, selective), 34 / 8.0);
  EXPECT_DOUBLE_EQ(kept(8, false, {.whole_layers = Recompute::kEveryLayer}), 2);
}

TEST(Activations, OneFp32LogitsTensorIsKept) {
  Call call("qwen3-4b", RpcType::train, 1);
  call.workload.response_length = Lengths::fixed(4096);
  call.execution.micro_batch = 4;
  const MemoryNode head =
      memory_tree(call.setup(), Sequences(call.workload, 0)).stages[0].root.children.back();
  EXPECT_EQ(head.children.back().name, "loss");
  EXPECT_EQ(head.children.back().activations, 4.0 * 4096 * 151936 * 4);
  EXPECT_NEAR(head.children.back().activations / kGiB, 9.27, 0.005);
}

TEST(Activations, EachSavingLowersThePeak) {
  Call base("qwen2.5-7b", RpcType::train, 8);
  base.workload.response_length = Lengths::fixed(8192);
  base.execution.micro_batch = 2;
  const auto active = [](const Call& call) { return call.cost().stages.back().active.total(); };
  const std::vector<std::function<void(Call&)>> savings{
      [](Call& call) { call.execution.micro_batch = 1; },
      [](Call& call) { call.execution.recompute.whole_layers = 4; },
      [](Call& call) { call.execution.recompute.parts = {LayerPart::norm}; },
      [](Call& call) { call.execution.recompute.parts = {LayerPart::mlp}; },
      [](Call& call) { call.execution.logits_chunk = 1024; },
      [](Call& call) { call.execution.mlp_chunk = 1024; },
      [](Call& call) { call.execution.fused_loss = true; },
      [](Call& call) { call.split(2); },
      [](Call& call) { call.split(1, 1, 2); },
      [](Call& call) { call.split(1, 2); },
  };
  for (std::size_t i = 0; i < savings.size(); ++i) {
    Call changed = base;
    savings[i](changed);
    EXPECT_LT(active(changed), active(base)) << i;
  }
}

TEST(Activations, TheWorstMicroBatchHoldsTheLongestSequence) {
  Call call("qwen2.5-7b", RpcType::train, 8);
  call.workload.response_length = Lengths{.mean = 500, .max = 30000};
  EXPECT_EQ(memory_tree(call.setup(), Sequences(call.workload, 0)).tokens, 30000);
  call.execution.padded = true;
  call.execution.micro_batch = 2;
  EXPECT_EQ(memory_tree(call.setup(), Sequences(call.workload, 0)).tokens, 60000);
}

KvCache cache_of(const Call& call) {
  return generation_memory(call.setup(), build_tree(call.shape, call.execution, call.type), call.workload)
      .cache;
}

TEST(KvCache, HoldsTheKnownBytesAToken) {
  Call qwen("qwen3-30b-a3b", RpcType::generate, 8);
  constexpr double kWhole = 48 * 2 * 4 * 128 * 2;
  EXPECT_EQ(cache_of(qwen).bytes_for(1, 1), kWhole);
  EXPECT_EQ(cache_of(qwen.split(4)).bytes_for(1, 1), kWhole / 4);
  EXPECT_EQ(cache_of(qwen.split(8)).bytes_for(1, 1), kWhole / 4) << "4 KV heads are duplicated on 8 ranks";
  qwen.execution.attention_dp = true;
  EXPECT_EQ(cache_of(qwen).bytes_for(1, 1), kWhole / 8);
  qwen.execution.attention_tp = 2;
  EXPECT_EQ(cache_of(qwen).bytes_for(1, 1), kWhole / 8) << "half the heads, of a quarter of the requests";

  Call deepseek("deepseek-v3", RpcType::generate, 32);
  deepseek.execution.kv_precision = Precision::fp8;
  EXPECT_EQ(cache_of(deepseek.split(32)).bytes_for(1, 1), 61 * (512 + 64))
      << "every rank caches the whole latent";
}

TEST(KvCache, AWindowedLayerKeepsOnlyItsWindow) {
  const KvCache cache = cache_of(Call("gpt-oss-20b", RpcType::generate, 1));
  constexpr double kHalfTheLayers = 12 * 2 * 8 * 64 * 2;
  EXPECT_EQ(cache.bytes_for(1000, 1), kHalfTheLayers * (1000 + 128));
  EXPECT_DOUBLE_EQ(cache.bytes_for(cache.capacity(7), 7), cache.bytes);
}

TEST(KvCache, EachEngineMeansSomethingElseByItsShare) {
  for (const Backend backend : {Backend::vllm, Backend::sglang, Backend::trtllm}) {
    Call call("qwen2.5-7b", RpcType::generate, 1, backend);
    call.execution.memory_fraction = 0.5;
    const RpcCost cost = call.cost();
    const Footprint& held = cost.stages[0].held;
    const double total = call.setup().device().memory.real();
    const double cache = held[MemoryKind::kv_cache].real();
    const double context = call.constants.context_memory;
    EXPECT_EQ(cost.cache_problem, "");
    if (backend == Backend::vllm) {
      EXPECT_NEAR(held.total().real() + cost.runtime.real() - context, 0.5 * total, 4);
    } else if (backend == Backend::sglang) {
      EXPECT_NEAR(held[MemoryKind::weights].real() + cache, 0.5 * (total - context), 4);
    } else {
      EXPECT_NEAR(cache, 0.5 * (total - cost.runtime.real() - (held.total().real() - cache)), 4);
    }
  }
}

TEST(KvCache, TheShareThatAProblemAsksForIsTheLeastThatWorks) {
  for (const Backend backend : {Backend::vllm, Backend::sglang, Backend::trtllm}) {
    Call call("qwen2.5-7b", RpcType::generate, 1, backend);
    call.execution.max_model_len = 200'000;
    call.execution.memory_fraction = 0.1;
    const std::string problem = call.cost().cache_problem;
    ASSERT_THAT(problem, testing::HasSubstr("that needs 0."));
    call.execution.memory_fraction = std::stod(problem.substr(problem.rfind(' ')));
    EXPECT_EQ(call.cost().cache_problem, "");
    call.execution.memory_fraction -= 0.01;
    EXPECT_NE(call.cost().cache_problem, "");
  }
}

TEST(KvCache, VllmsSamplerStopsSortingIn017) {
  Call call("qwen2.5-7b", RpcType::generate, 2);
  call.split(2).execution.max_sequences = 1024;
  const auto bytes_a_logit = [&](Release release) {
    call.software.backends.vllm = release;
    return call.cost().stages[0].held[MemoryKind::logits].real() / (1024.0 * 152064);
  };
  EXPECT_EQ(bytes_a_logit({0, 16, 0}), 38);
  EXPECT_EQ(bytes_a_logit({0, 17, 0}), 14);
}

TEST(KvCache, APublishedCheckpointKeepsItsFourBitExperts) {
  Call call("gpt-oss-20b", RpcType::generate, 1);
  const auto weights = [&] { return call.cost().stages[0].held[MemoryKind::weights].real(); };
  const double synced = weights();
  call.is_trained = false;
  // The kernel pads the two sides of a matrix, and biases keep their 16 bits.
  constexpr double kMatrices = 24.0 * 32 * 3;
  EXPECT_NEAR(synced - weights(), kMatrices * (2 * 2880 * 2880 - 17.0 / 32 * 3072 * 2944), 1000);
  EXPECT_NEAR(weights() / kGiB, 13.6, 0.1);
}

}  // namespace
}  // namespace sim::test
