#include "scenarios/legal_layouts.h"

#include <gmock/gmock.h>

#include "sim/base/document/source.h"
#include "sim/base/text.h"
#include "tests/support/scenarios.h"

namespace sim::test {
namespace {

/// One RPC named `work` on 8 devices. A batch has 192 sequences of 1,024 tokens, in two optimizer steps.
class OneRpc {
 public:
  OneRpc(std::string_view model, std::string_view type, std::string_view entry)
      : yaml_(fmt::format(
            "cluster: {{device: h100-80gb}}\nmodels: {{actor: {}}}\nrpcs: {{work: {{type: {}, model: "
            "actor}}}}\n"
            "workload: {{prompts: 192, minibatches: 2, prompt_length: 512, response_length: 512}}\n"
            "placement: {{work: {{mesh: all, {}}}}}\n",
            model, type, entry)) {}

  /// Gives the refusal, or nothing. The quick check must agree with the reader.
  std::string refusal(const std::vector<std::string>& sets = {}) const {
    const ScenarioFile opened = read_scenario(parse_yaml(decode_source("test.yaml", yaml_)), sets,
                                              Placements::required, IllegalLayouts::warn);
    std::string text;
    try {
      parse(yaml_, sets);
    } catch (const InvalidInput& error) {
      for (const Diagnostic& one : error.errors()) text += fmt::format("{}: {}", one.path, one.message);
    }
    EXPECT_EQ(has_legal_placement(opened.scenario), text.empty()) << text;
    return text;
  }
  std::string under(std::string_view framework, std::string_view release) const {
    return refusal(
        {fmt::format("framework={}", framework), fmt::format("software.{}={}", framework, release)});
  }
  std::string warnings(const std::vector<std::string>& sets = {}) const {
    std::string text;
    for (const Diagnostic& one : parse(yaml_, sets).warnings) {
      if (one.path.starts_with("placement.")) text += one.message;
    }
    return text;
  }

 private:
  std::string yaml_;
};

auto names(std::string_view first, std::string_view second = "") {
  return testing::AllOf(testing::HasSubstr(std::string(first)), testing::HasSubstr(std::string(second)));
}

TEST(LegalLayouts, AnEngineCannotCutTheFp8BlocksOfExperts) {
  const OneRpc rpc("qwen3-235b-a22b", "generate", "tp: 8, precision: fp8");
  EXPECT_THAT(rpc.refusal({"software.vllm=0.28"}), names("1536 / 8 = 192", "use tp 1, 2 or 4, or ep: 8"));
  EXPECT_THAT(rpc.refusal({"software.vllm=0.28"}), names("fp8_blocks: false", "accepts it"));
  EXPECT_EQ(rpc.refusal({"software.vllm=0.29"}), "");
  EXPECT_THAT(rpc.refusal({"placement.work.backend=sglang"}), names("blocks of 128"));
  for (const char* mend : {"placement.work.ep=8", "placement.work.tp=4", "placement.work.precision=bf16",
                           "models.actor={preset: qwen3-235b-a22b, fp8_blocks: false}"})
    EXPECT_EQ(rpc.refusal({"software.vllm=0.28", mend}), "") << mend;
}

TEST(LegalLayouts, TheFrameworkOrElseTheCheckpointDecidesWhetherFp8HasBlocks) {
  const OneRpc rpc("qwen2.5-72b", "generate", "tp: 4, precision: fp8");
  EXPECT_EQ(rpc.refusal(), "");
  EXPECT_THAT(rpc.warnings(), names("models.actor.fp8_blocks", "29568 / 4"));
  EXPECT_EQ(rpc.warnings({"models.actor={preset: qwen2.5-72b, fp8_blocks: false}"}), "");
  EXPECT_EQ(rpc.under("verl", "0.6.1"), "");
  EXPECT_THAT(rpc.under("verl", "0.7"), names("MLP features", "use tp 1, or precision: bf16"));
  EXPECT_THAT(rpc.under("verl", "0.7"), testing::Not(names("fp8_blocks")));
  EXPECT_EQ(rpc.under("nemo-rl", "0.3"), "");
  EXPECT_THAT(rpc.under("nemo-rl", "0.4"), names("MLP features"));
  EXPECT_EQ(OneRpc("qwen3-235b-a22b", "generate", "tp: 8, precision: fp8").under("skyrl", "0.3"), "");
}

TEST(LegalLayouts, MegatronsExpertsNeedSequenceParallelismWithTp) {
  const OneRpc train("mixtral-8x7b", "train", "tp: 2, sequence_parallel: false");
  EXPECT_EQ(train.refusal({"software.megatron=0.6"}), "");
  EXPECT_THAT(train.refusal({"software.megatron=0.7"}),
              names("work.sequence_parallel", "use true, or tp: 1"));
  EXPECT_THAT(train.refusal({"software.megatron=0.6", "placement.work.ep=2"}), names("sequence_parallel"));
  for (const char* mend : {"placement.work.tp=1", "placement.work.backend=fsdp", "models.actor=llama-3.1-8b"})
    EXPECT_EQ(train.refusal({mend}), "") << mend;
  const OneRpc infer("mixtral-8x7b", "infer", "tp: 2, ep: 2, sequence_parallel: false");
  EXPECT_THAT(infer.refusal({"software.megatron=0.14"}),
              names("sequence_parallel", "megatron 0.15 accepts it"));
  EXPECT_EQ(infer.refusal({"software.megatron=0.15"}), "");
}

TEST(LegalLayouts, OlderMegatronDoesNotRepeatKvHeads) {
  const OneRpc rpc("qwen2.5-3b", "train", "tp: 8");
  EXPECT_THAT(
      rpc.refusal({"software.megatron=0.15"}),
      names("8 does not divide the 2 KV heads of qwen2.5-3b; use 1 or 2", "megatron 0.16 accepts it"));
  EXPECT_EQ(rpc.refusal({"software.megatron=0.16"}), "");
  EXPECT_THAT(rpc.under("verl", "0.7"), names("KV heads"));
  EXPECT_EQ(rpc.under("verl", "0.7.1"), "");
  // These stand on other trainers, whatever the backend is called.
  EXPECT_EQ(rpc.refusal({"framework=realhf", "software.date=2024-08"}), "");
  EXPECT_EQ(rpc.under("openrlhf", "0.8"), "");
  EXPECT_EQ(rpc.under("areal", "0.3"), "");
  EXPECT_THAT(rpc.under("areal", "0.4"), names("KV heads"));
}

TEST(LegalLayouts, UlyssesSplitsOrRepeatsKvHeads) {
  const OneRpc rpc("qwen2.5-14b", "train", "backend: fsdp, cp: 20, cp_mode: ulysses");
  EXPECT_THAT(rpc.refusal({"cluster.nodes=5"}), names("multiple of the 8 KV heads", "use 2, 4, 8 or 40"));
  EXPECT_EQ(rpc.refusal({"cluster.nodes=5", "placement.work.cp=40"}), "");
  EXPECT_EQ(rpc.refusal({"cluster.nodes=5", "placement.work.cp_mode=ring"}), "");
}

TEST(LegalLayouts, VerlsUlyssesNeedsPacking) {
  const OneRpc rpc("qwen2.5-7b", "train", "backend: fsdp, cp: 2, cp_mode: ulysses, padded: true");
  for (const char* release : {"0.2", "0.9"})
    EXPECT_THAT(rpc.under("verl", release), names("work.padded", "cp: 1"));
  EXPECT_EQ(rpc.under("skyrl", "0.3"), "");
  EXPECT_EQ(rpc.refusal(), "");
}

TEST(LegalLayouts, TheInterleavedScheduleRunsWholeGroups) {
  const OneRpc rpc("llama-3.1-8b", "train", "pp: 4, vpp: 2");
  EXPECT_THAT(rpc.refusal({"placement.work.micro_batch=8"}),
              names("multiple of pp = 4", "make 6; use 6 or 12"));
  EXPECT_EQ(rpc.refusal({"placement.work.micro_batch=12"}), "");
  EXPECT_EQ(rpc.refusal({"placement.work.micro_batch=8", "placement.work.vpp=1"}), "");
  EXPECT_EQ(rpc.refusal({"placement.work.micro_tokens=8192"}), "");
  EXPECT_THAT(rpc.refusal({"workload.prompts=12"}), names("work.vpp", "use vpp: 1"));
}

TEST(LegalLayouts, MegatronsCpuOptimizerIsSharded) {
  const OneRpc rpc("qwen2.5-7b", "train", "zero: 0, cpu_optimizer: true");
  EXPECT_THAT(rpc.refusal(), names("work.zero", "use 1"));
  EXPECT_EQ(rpc.refusal({"placement.work.zero=1"}), "");
  EXPECT_EQ(rpc.under("openrlhf", "0.8"), "");
}

TEST(LegalLayouts, VerlsMicroBatchesDivideAReplicasShare) {
  const OneRpc fsdp("qwen2.5-7b", "train", "backend: fsdp, micro_batch: 8");
  for (const char* release : {"0.3", "0.9"})
    EXPECT_THAT(fsdp.under("verl", release), names("8 does not divide the 12 sequences", "use 6 or 12"));
  EXPECT_EQ(fsdp.refusal(), "");

  const OneRpc infer("qwen2.5-7b", "infer", "backend: fsdp, micro_batch: 16");
  EXPECT_EQ(infer.under("verl", "0.7.1"), "");
  EXPECT_THAT(infer.under("verl", "0.8"), names("the 24 sequences", "verl 0.7.1 accepts it"));

  // 8 divides a replica's share of the batch but not of a step, and 5 divides neither.
  const OneRpc eight("qwen2.5-7b", "train", "micro_batch: 8");
  EXPECT_EQ(eight.under("verl", "0.7.1"), "");
  EXPECT_THAT(eight.under("verl", "0.8"), names("an optimizer step"));
  const OneRpc five("qwen2.5-7b", "train", "micro_batch: 5");
  EXPECT_EQ(five.under("verl", "0.3"), "");
  EXPECT_THAT(five.under("verl", "0.4"), names("of the batch; use 4 or 6"));
}

TEST(LegalLayouts, OtherFrameworksMicroBatches) {
  const OneRpc train("qwen2.5-7b", "train", "micro_batch: 5");
  const OneRpc infer("qwen2.5-7b", "infer", "micro_batch: 5");
  for (const auto& [framework, release] :
       {std::pair("nemo-rl", "0.7"), {"skyrl", "0.3"}, {"openrlhf", "0.8"}})
    EXPECT_THAT(train.under(framework, release), names("5 does not divide")) << framework;
  EXPECT_THAT(infer.under("nemo-rl", "0.7"), names("5 does not divide"));
  EXPECT_EQ(infer.under("skyrl", "0.3") + infer.under("openrlhf", "0.8") + train.under("areal", "1.0"), "");
  EXPECT_EQ(train.under("slime", "0.2.4"), "");
  EXPECT_THAT(train.under("slime", "0.3"), names("20 micro-batches, which dp = 8", "slime 0.2.4 accepts it"));
  EXPECT_EQ(OneRpc("qwen2.5-7b", "train", "micro_batch: 13").under("slime", "0.3"), "");
}

TEST(LegalLayouts, SomeFrameworksAcceptASequenceAboveTheBudget) {
  const OneRpc rpc("qwen2.5-7b", "train", "micro_tokens: 1000");
  EXPECT_EQ(rpc.under("slime", "0.3") + rpc.under("skyrl", "0.3") + rpc.under("openrlhf", "0.9"), "");
  for (const char* framework : {"framework=none", "framework=verl", "framework=nemo-rl", "framework=areal"})
    EXPECT_THAT(rpc.refusal({framework}), names("use 1024 or more")) << framework;
}

TEST(LegalLayouts, AContextAboveTheModelsPositionsGetsAWarning) {
  const OneRpc rpc("gemma-2-9b", "generate", "tp: 2");
  EXPECT_EQ(rpc.warnings({"placement.work.max_model_len=8192"}), "");
  for (const char* longer : {"placement.work.max_model_len=8448", "workload.response_length=7936"})
    EXPECT_THAT(rpc.warnings({longer}), names("8448 tokens", "8192 positions"));
  EXPECT_EQ(rpc.warnings(
                {"workload.response_length=7936", "models.actor={preset: gemma-2-9b, max_positions: 16384}"}),
            "");
}

TEST(MicroBatchSizes, TheNearestSizesAreThoseThatAScanFinds) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Execution execution{
        .pp = random.pick({1, 2, 4}), .dp = random.between(1, 4), .vpp = random.between(1, 2)};
    const Workload workload{.prompts = 2 * execution.dp * random.between(1, 60), .minibatches = 2};
    using enum MicroBatchRule;
    const LayoutRules rules{.micro_batch = random.pick({any_size, divides_batch, divides_step, equal_counts}),
                            .interleaves_whole_groups = true};
    const MicroBatchSizes sizes(execution, RpcType::train, workload, rules);
    const int size = random.between(1, sizes.share());
    std::optional<int> below;
    std::optional<int> above;
    for (int other = 1; other <= sizes.dividend(); ++other) {
      if (sizes.allows(other) && other < size) below = other;
      if (sizes.allows(other) && other > size && !above) above = other;
    }
    EXPECT_EQ(sizes.below(size), below);
    EXPECT_EQ(sizes.above(size), above);
    const std::optional<int> next = sizes.about_twice(size);
    EXPECT_TRUE(next ? sizes.allows(*next) && *next > size : !above);
  }
}

}  // namespace
}  // namespace sim::test
