// The figures for the loss and for FSDP's gradients were measured by running each framework's own code on a
// CPU.
#include <gmock/gmock.h>

#include "models/memory/pass_memory.h"
#include "sim/base/text.h"
#include "tests/support/estimates.h"

namespace sim::test {
namespace {

constexpr double kQwen7b = 7'615'616'512;

Bytes need_of(const Call& call) {
  Bytes most;
  for (const StageMemory& stage : call.cost().stages)
    most = std::max(most, stage.held.total() + stage.active.total());
  return most;
}

Call fsdp_trainer(int devices = 16) {
  Call call("qwen2.5-7b", RpcType::train, devices, Backend::fsdp);
  call.execution.recompute.whole_layers = Recompute::kEveryLayer;
  call.execution.micro_batch = 8;
  return call;
}

TEST(Loss, HoldsWhatTheFrameworksOwnCodeHolds) {
  struct Row {
    std::string_view framework;
    std::string_view release;
    Backend backend = Backend::fsdp;
    /// These are bytes a logit to infer, to infer with entropy, to train, and to train with entropy. 0 was
    /// not run.
    std::array<double, 4> bytes{};
    int tp = 1;
    bool padded = false;
  };
  using enum Backend;
  for (const Row& row : std::vector<Row>{{"verl", "0.4", fsdp, {2, 2, 8, 8}},
                                         {"verl", "0.8", fsdp, {2, 2, 8, 8}},
                                         {"verl", "0.9", fsdp, {4, 4, 4, 6}},
                                         {"verl", "0.7", fsdp, {4, 14, 4, 28}, 1, true},
                                         {"verl", "0.5", megatron, {6, 8, 6, 0}},
                                         {"verl", "0.6", megatron, {6, 12, 8, 12}},
                                         {"nemo-rl", "0.2", fsdp, {12, 0, 24, 0}, 4},
                                         {"nemo-rl", "0.2", fsdp, {0, 0, 16, 0}},
                                         {"nemo-rl", "0.7", fsdp, {12, 0, 12, 0}},
                                         {"nemo-rl", "0.7", megatron, {12, 0, 12, 0}, 4},
                                         {"slime", "0.2.4", megatron, {8, 12, 0, 16}},
                                         {"slime", "0.3.1", megatron, {8, 8, 8, 12}},
                                         {"skyrl", "0.3", fsdp, {2, 2, 4, 0}},
                                         {"skyrl", "0.3", megatron, {6, 0, 8, 0}},
                                         {"openrlhf", "0.8", fsdp, {6, 6, 10, 16}},
                                         {"areal", "1.0", fsdp, {2, 2, 0, 10}},
                                         {"areal", "1.0", megatron, {6, 6, 0, 12}}}) {
    for (std::size_t column = 0; column < row.bytes.size(); ++column) {
      if (row.bytes[column] == 0) continue;
      Call call("qwen2.5-7b", column < 2 ? RpcType::infer : RpcType::train, row.tp, row.backend);
      call.split(row.tp).under(row.framework, row.release);
      call.execution.entropy = column % 2 == 1;
      call.execution.padded = row.padded;
      const ModuleTree tree = build_tree(call.setup());
      const Block& head = tree.blocks[kHeadBlock];
      const Load load{.tokens = 65536};
      const BlockMemory memory = block_memory(head, head.forward, load, column >= 2, false);
      EXPECT_DOUBLE_EQ(memory.at_peak[MemoryKind::logits].real() / (load.tokens * 152064 / row.tp),
                       row.bytes[column])
          << row.framework << ' ' << row.release << ' ' << name_of(row.backend) << ", column " << column;
    }
  }
}

TEST(Loss, FurtherCopiesAddToAnyFrameworksPeak) {
  Call call = fsdp_trainer();
  const auto logits = [&] { return call.cost().stages[0].active[MemoryKind::logits].real(); };
  call.under("verl", "0.8");
  const double before = logits();
  call.constants.logits_copies = 2;
  EXPECT_EQ(logits() - before, 2.0 * 2 * 8 * 2048 * 152064);
}

TEST(Fsdp, FromVerl09TheWholeGradientIsOnEveryDevice) {
  Call call = fsdp_trainer();
  const auto bytes_a_parameter = [&] {
    return call.cost().stages[0].active[MemoryKind::gradients].real() / kQwen7b;
  };
  call.under("verl", "0.8");
  EXPECT_DOUBLE_EQ(bytes_a_parameter(), 0.25);
  call.under("verl", "0.9");
  EXPECT_DOUBLE_EQ(bytes_a_parameter(), 2);
  call.execution.fsdp_version = 2;
  EXPECT_DOUBLE_EQ(bytes_a_parameter(), 4);
  call.execution.gradient_precision = StatePrecision::bf16;
  EXPECT_DOUBLE_EQ(bytes_a_parameter(), 2);
  call.execution.micro_batch = 16;
  EXPECT_LE(bytes_a_parameter(), 0.25) << "a lone micro-batch is also the last, and is reduced at once";
  call.under("verl", "0.8").execution.micro_batch = 8;
  EXPECT_DOUBLE_EQ(bytes_a_parameter(), 0.25) << "the stored shard stays fp32";
}

TEST(Fsdp, TheOptimizerStepTakesTwentyBytesAParameterOrTenIn16Bits) {
  Call call = fsdp_trainer(1);
  call.workload.response_length = Lengths::fixed(16);
  const auto bytes_a_parameter = [&] {
    return (need_of(call).real() - call.constants.allocator_floor) / kQwen7b;
  };
  EXPECT_DOUBLE_EQ(bytes_a_parameter(), 20);
  call.execution.master_precision = StatePrecision::bf16;
  EXPECT_DOUBLE_EQ(bytes_a_parameter(), 10);
}

TEST(Fsdp, TheOffloadPolicyLeavesNoShardOnTheDeviceOnceLoaded) {
  Call call = fsdp_trainer(1);
  call.workload.response_length = Lengths::fixed(16);
  call.execution.cpu_optimizer = true;
  const StageMemory stage = call.cost().stages[0];
  EXPECT_EQ(stage.held.total(), Bytes());
  EXPECT_EQ(stage.active[MemoryKind::buffers].real(), 4 * kQwen7b + 2 * 4 * (152064.0 + 1) * 3584)
      << "it peaks while loading";
  EXPECT_THAT(stage.host.always.real() / kQwen7b, testing::AllOf(testing::Gt(16), testing::Lt(24)));
}

TEST(Fsdp, VerlStreamsItsReferenceInFp32From06) {
  Call call("qwen2.5-7b", RpcType::infer, 8, Backend::fsdp);
  call.is_trained = false;
  const StageMemory older = call.under("verl", "0.5").cost().stages[0];
  const StageMemory newer = call.under("verl", "0.6").cost().stages[0];
  EXPECT_EQ(older.held.total() + newer.held.total(), Bytes());
  EXPECT_NEAR(newer.host.always.real(), 2 * older.host.always.real(), 2);
}

TEST(Fsdp, LoraTrainsOnlyAdaptersButStoresItsBaseInTheMasterPrecision) {
  Call call = fsdp_trainer();
  call.shape.lora_rank = 32;
  const StageMemory stage = call.under("verl", "0.9").cost().stages[0];
  EXPECT_NEAR(stage.held[MemoryKind::weights].real() / kQwen7b, 0.25, 0.005);
  EXPECT_LT(stage.active[MemoryKind::gradients].real() / kQwen7b, 0.03);
}

TEST(ActivationOffload, MovesAllButTwoLayersToTheHost) {
  Call call = fsdp_trainer();
  const StageMemory kept = call.cost().stages[0];
  call.execution.activation_offload = true;
  const StageMemory moved = call.cost().stages[0];
  const Bytes layers_26(26LL * 8 * 2048 * 3584 * 2);
  EXPECT_EQ(kept.active.total() - moved.active.total(), layers_26);
  EXPECT_EQ(moved.host.always, layers_26);
}

TEST(Allocator, ExpandableSegmentsLowerTheNeedAndNotWhatIsReserved) {
  Call call = fsdp_trainer();
  const StageMemory plain = call.cost().stages[0];
  call.execution.expandable_segments = true;
  const StageMemory expandable = call.cost().stages[0];
  const double fp32_logits = 8.0 * 2048 * 152064 * 4;
  EXPECT_NEAR((plain.active.total() - expandable.active.total()).real(),
              call.constants.fragmentation_share * fp32_logits, 1);
  EXPECT_NEAR((plain.active.total() + plain.cached).real(),
              (expandable.active.total() + expandable.cached).real(), 2);
}

TEST(Host, ASleepingVllmPinsEachMatrixAtAPowerOfTwo) {
  Call call("qwen2.5-7b", RpcType::generate, 1);
  // In MiB, a layer has 31.5, 24.5, 259 and 129.5, and the embedding and the head 1,039.5 each.
  EXPECT_NEAR(call.under("verl", "0.5").cost().stages[0].host.weights.real() / (1 << 20),
              28 * (32 + 32 + 512 + 256) + 2 * 2048, 1);
  EXPECT_EQ(call.under("verl", "0.6").cost().stages[0].host.weights, Bytes()) << "it sleeps at level 2";
}

TEST(Peak, NeverFallsAsTheMicroBatchTheLengthsOrTheBatchGrow) {
  Random random(13);
  for (int i = 0; i < 400; ++i) {
    Call call = random_call(random, random.pick({RpcType::train, RpcType::train, RpcType::infer}));
    const auto [framework, release] = random.pick<std::pair<const char*, const char*>>(
        {{"verl", "0.5"}, {"verl", "0.8"}, {"verl", "0.9"}, {"slime", "0.2"}, {"nemo-rl", "0.6"}});
    call.under(framework, release);
    // A step of one micro-batch holds no gradient beside its loss, so every step here has several.
    call.workload.prompts = 32 * random.between(5, 8);
    call.execution.padded = random.one_in(5);
    if (random.one_in(2)) call.execution.micro_tokens = random.between(8000, 9000);
    const auto longer = [&](Lengths& lengths, bool only_the_mean) {
      const double factor = 1 + random.between(1, 100) / 1000.0;
      const bool is_fixed = lengths.is_fixed();
      if (is_fixed || !only_the_mean) lengths.max = static_cast<int>(lengths.max * factor);
      lengths.mean = is_fixed ? lengths.max : lengths.mean * factor;
    };
    const std::vector<std::function<void(Call&)>> growths{
        [](Call& c) {
          c.execution.micro_tokens > 0 ? c.execution.micro_tokens += 100 : ++c.execution.micro_batch;
        },
        [](Call& c) { c.workload.prompts += 32; },
        [&](Call& c) { longer(*c.workload.prompt_length, false); },
        [&](Call& c) { longer(*c.workload.response_length, false); },
        [&](Call& c) { longer(*c.workload.response_length, true); },
        [](Call& c) { c.workload.response_length->max += c.workload.response_length->is_fixed() ? 0 : 500; },
    };
    const Bytes before = need_of(call);
    for (std::size_t growth = 0; growth < growths.size(); ++growth) {
      Call larger = call;
      growths[growth](larger);
      ASSERT_GE(need_of(larger).count(), before.count()) << "case " << i << ", growth " << growth;
    }
  }
}

}  // namespace
}  // namespace sim::test
