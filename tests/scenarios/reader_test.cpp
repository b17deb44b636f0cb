#include <gmock/gmock.h>

#include "scenarios/writer.h"
#include "tests/support/scenarios.h"

namespace sim::test {
namespace {

using testing::HasSubstr;
using Sets = std::vector<std::string>;

std::string refusal_of(const std::function<void()>& read) {
  try {
    read();
  } catch (const InvalidInput& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Reader, AnErrorShowsItsPlaceItsCauseAndTheRightValues) {
  const std::string yaml =
      "cluster: {device: h100-80gb}\n"
      "models: {actor: qwen2.5-7b}\n"
      "workload: {prompts: 8, prompt_length: 1, response_length: 1}\n"
      "rpcs: {generate: {type: generate, model: actor}}\n"
      "placement:\n"
      "  generate: {mesh: all, tp: 8}\n";
  EXPECT_EQ(refusal_of([&] { parse(yaml); }),
            "test.yaml:6:29: placement.generate.tp: 8 does not divide the 28 attention heads of qwen2.5-7b; "
            "use 1, 2 or 4\n"
            "    generate: {mesh: all, tp: 8}\n"
            "                              ^\n");
}

TEST(Reader, NamesTheCauseOfEachMistake) {
  const std::vector<std::pair<Sets, std::string>> mistakes{
      {{"version=2"}, "reads version 1"},
      {{"cluster.device=h10"}, "did you mean"},
      {{"cluster.network=400"}, "400Gb/s"},
      {{"cluster.nodes=0"}, "cluster.nodes"},
      {{"models.actor=qwen2.5-7"}, "qwen2.5-7b"},
      {{"models.actor={}"}, "no shape"},
      {{"workload.promts=3"}, "did you mean 'prompts'"},
      {{"workload.prompts=null"}, "required to estimate"},
      {{"workload.minibatches=3"}, "does not divide the 4096 sequences"},
      {{"workload.response_length.mean=9000"}, "response_length.mean"},
      {{"rpcs.generate.after=[train]"}, "cycle"},
      {{"rpcs.again={type: train, model: actor}", "placement.again.like=train"}, "train RPC"},
      {{"placement.train=null"}, "has no placement"},
      {{"placement.train.like=old_log_prob"}, "cycle"},
      {{"placement.train.mesh=0-16"}, "16"},
      {{"placement.train.dp=3"}, "use dp: 16"},
      {{"placement.train.pp=8"}, "stage_layers: auto"},
      {{"placement.train.micro_tokens=4096"}, "use 8448 or more"},
      {{"placement.train.cp=8", "placement.train.cp_mode=ulysses"}, "under ulysses"},
      {{"placement.train.backend=vllm"}, "cannot train"},
      {{"placement.generate.sync.mode=round_trip", "rpcs.generate.staleness=1"}, "round_trip"},
      {{"placement.generate.memory_fraction=60"}, "memory_fraction"},
      {{"models.actor=qwen3-30b-a3b", "placement.train.ep=3"}, "does not divide the 128 experts"},
      {{"calibration.hopper.matmul_efficiency=1.5"}, "physical range"},
  };
  for (const auto& mistake : mistakes)
    EXPECT_THAT(refusal_of([&] { example("grpo-7b", mistake.first); }), HasSubstr(mistake.second))
        << mistake.first.front();
}

TEST(Reader, ReportsAllErrorsAtOnce) {
  EXPECT_THAT(refusal_of([] {
                example("grpo-7b", {"placement.generate.tp=8", "placement.train.pp=8", "nmae=x"});
              }),
              testing::AllOf(HasSubstr("attention heads"), HasSubstr("layers"), HasSubstr("'name'")));
}

TEST(Reader, RefusesYamlThatWouldBeMisread) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  for (const std::string& yaml : Sets{"a: 1\na: 2", "a: &x [*x]", "a: 1\n---\nb: 2", "a: \"open", "a: \xff",
                                      ",", "a:\n\tb: 1", std::string(5000, '['), bomb}) {
    EXPECT_THAT(refusal_of([&] { parse(yaml); }),
                testing::AllOf(HasSubstr("test.yaml"), testing::Not(HasSubstr("is required"))))
        << yaml.substr(0, 30);
  }
}

TEST(Reader, WarnsOfEachKeyThatHasNoEffect) {
  for (const char* idle :
       {"placement.generate.recompute=full", "placement.train.memory_fraction=0.5", "placement.train.ep=2",
        "placement.train.cp_mode=ulysses", "placement.old_log_prob.recompute=full",
        "placement.train.sync.time=1s", "placement.old_log_prob.offload=true", "models.spare=qwen3-4b",
        "rpcs.ref_log_prob.staleness=1", "calibration.ampere.matmul_efficiency=0.5"}) {
    const std::string key = std::string(idle).substr(0, std::string(idle).find('='));
    const std::vector<Diagnostic> warnings = example("grpo-7b", {idle}).warnings;
    ASSERT_EQ(warnings.size(), 1) << idle;
    EXPECT_THAT(key, testing::StartsWith(warnings[0].path));
  }
}

TEST(Reader, LikeChainsAndLeavesOutWhatDoesNotApply) {
  const Scenario scenario = example("grpo-7b", {"placement.ref_log_prob={like: old_log_prob, micro_batch: 4}",
                                                "placement.generate={like: train, backend: vllm}"})
                                .scenario;
  const Execution& ref = *scenario.rpcs[2].placement;
  EXPECT_EQ(ref.backend, Backend::fsdp);
  EXPECT_EQ(ref.micro_batch, 4);
  EXPECT_EQ(ref.micro_tokens, 0);
  EXPECT_EQ(scenario.rpcs[0].placement->recompute, Recompute());
}

TEST(Reader, AnchorsAndMergesWork) {
  const Scenario scenario = parse(R"(
cluster: {device: H100-80GB}
models: {m: {}}
rpcs: {a: &call {type: infer, model: m}, b: {<<: *call, after: a}}
placement: {a: &place {mesh: [0, 1], cost: {time: 1s}}, b: {<<: *place, mesh: 7}}
)")
                                .scenario;
  EXPECT_EQ(scenario.rpcs[1].placement->mesh.to_string(), "7");
  EXPECT_EQ(scenario.rpcs[1].placement->cost, scenario.rpcs[0].placement->cost);
}

TEST(Reader, AlgorithmsWriteTheirRpcs) {
  const auto names = [](const std::string& algorithm) {
    const std::string yaml =
        "cluster: {device: h200}\nmodels: {actor: {}, ref: {}, critic: {}, reward: {}}\nalgorithm: " +
        algorithm;
    std::string all;
    for (const Rpc& rpc : parse(yaml, {}, Placements::optional).scenario.rpcs)
      all += fmt::format("{}/{} ", rpc.name, rpc.after.size());
    return all;
  };
  EXPECT_EQ(names("sft"), "train/0 ");
  EXPECT_EQ(names("dpo"), "ref_log_prob/0 train/1 ");
  EXPECT_EQ(names("grpo"), "generate/0 old_log_prob/1 ref_log_prob/1 reward/1 train/3 ");
  EXPECT_EQ(names("remax"), "generate/0 generate_baseline/0 old_log_prob/2 ref_log_prob/2 reward/2 train/3 ");
  EXPECT_EQ(names("ppo"),
            "generate/0 old_log_prob/1 ref_log_prob/1 reward/1 values/1 train/4 train_critic/4 ");
}

TEST(Writer, WritesWhatReadsBackTheSameWithoutWarnings) {
  for (const char* name :
       {"grpo-7b", "grpo-7b-split", "ppo-8b", "dpo-8b", "given-costs", "from-config", "deepseek-v3"}) {
    const std::string written = to_yaml(write_scenario(example(name).scenario));
    const ScenarioFile again = parse(written);
    EXPECT_EQ(to_yaml(write_scenario(again.scenario)), written);
    for (const Diagnostic& warning : again.warnings) ADD_FAILURE() << name << ": " << warning.render();
  }
}

}  // namespace
}  // namespace sim::test
