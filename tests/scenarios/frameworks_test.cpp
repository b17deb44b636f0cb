#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "scenarios/format/placement.h"
#include "scenarios/launchable.h"
#include "scenarios/software/behaviour.h"

namespace sim {
namespace {

Rpc train() { return {.type = RpcType::train, .model = 0}; }

Scenario running(std::string_view name, std::optional<Release> release = {}) {
  const Framework& framework = find_framework(name);
  return {.framework = &framework,
          .software = usual_software(framework.releases, {}, release),
          .models = {{"actor"}},
          .rpcs = {train()}};
}

TEST(Frameworks, EachIsFoundByItsName) {
  for (const Framework* framework : frameworks()) EXPECT_EQ(&find_framework(framework->name), framework);
}

/// `--resolved` and a search write the framework's defaults out, so those must be launchable too.
void expect_to_launch_its_habits(Scenario scenario, Backend trainer) {
  scenario.models = {{"actor"}, {"ref"}};
  scenario.rpcs = {{.type = RpcType::generate, .model = 0},
                   {.type = RpcType::infer, .model = 0},
                   {.type = RpcType::infer, .model = 1},
                   {.type = RpcType::train, .model = 0}};
  const Habits& habits = scenario.framework->habits;
  for (const Rpc& rpc : scenario.rpcs) {
    Execution e = default_execution(rpc.type, rpc.type == RpcType::generate ? habits.generator : trainer);
    e.sync.mode = habits.on_policy_sync;
    if (const auto limits = scenario.framework->rules.only_engine_limits(scenario.software.framework)) {
      e.max_sequences = limits->sequences;
      e.max_batched_tokens = limits->batched_tokens;
    }
    const OffloadLevels levels = offload_levels(scenario, rpc, e.backend);
    ASSERT_FALSE(levels.empty());
    for (const Offload offload : levels) {
      e.offload = offload;
      EXPECT_EQ(why_not_launchable(scenario, rpc, e), "");
      EXPECT_EQ(why_not_launchable(scenario, rpc, with_framework_defaults(scenario, rpc, e)), "");
    }
  }
}

TEST(Frameworks, EachReleaseCanLaunchItsOwnHabitsAndDefaults) {
  for (const Framework* framework : frameworks()) {
    SCOPED_TRACE(framework->name);
    expect_to_launch_its_habits(running(framework->name), framework->habits.trainer);
    for (const KnownRelease& known : framework->releases) {
      SCOPED_TRACE(release_text(known.release));
      const bool predates_megatron = framework->name == "nemo-rl" && known.release < Release{0, 3};
      expect_to_launch_its_habits(running(framework->name, known.release),
                                  predates_megatron ? Backend::fsdp : framework->habits.trainer);
    }
  }
}

TEST(Frameworks, AnOnlyContextModeFollowsTheFrameworkAndItsRelease) {
  EXPECT_EQ(only_context_mode(running("none"), train(), Backend::fsdp), std::nullopt);
  EXPECT_EQ(only_context_mode(running("verl"), train(), Backend::fsdp), ContextMode::ulysses);
  EXPECT_EQ(only_context_mode(running("verl"), train(), Backend::megatron), ContextMode::ring);
  EXPECT_EQ(only_context_mode(running("skyrl"), train(), Backend::fsdp), ContextMode::ulysses);
  EXPECT_EQ(only_context_mode(running("openrlhf"), train(), Backend::fsdp), ContextMode::ring);
  EXPECT_EQ(only_context_mode(running("prime-rl", Release{0, 5}), train(), Backend::fsdp), ContextMode::ring);
  EXPECT_EQ(only_context_mode(running("prime-rl", Release{0, 6}), train(), Backend::fsdp), std::nullopt);
}

TEST(Frameworks, ASettingIsLaunchableOnlyInTheReleasesThatHaveIt) {
  struct Row {
    std::string_view framework;
    Release has;
    Release lacks;
    std::string_view named;
    void (*set)(Execution&);
  };
  const auto tiled = [](Execution& e) {
    e.fsdp_version = 2;
    e.mlp_chunk = 2048;
  };
  const auto split_by_tensor = [](Execution& e) {
    e.tp = 2;
    e.sequence_parallel = false;
  };
  for (const Row& row : std::initializer_list<Row>{
           {"verl", {0, 7}, {0, 6, 1}, "mlp_chunk", tiled},
           {"verl", {0, 7, 1}, {0, 8}, "mlp_chunk", tiled},
           {"verl", {0, 4}, {0, 3}, "cpu_optimizer", [](Execution& e) { e.cpu_optimizer = true; }},
           {"verl", {0, 4}, {0, 3}, "activation_offload", [](Execution& e) { e.activation_offload = true; }},
           {"nemo-rl", {0, 2}, {0, 3}, "fsdp_version", [](Execution& e) { e.fsdp_version = 1; }},
           {"skyrl", {0, 2}, {0, 3}, "fsdp_version", [](Execution& e) { e.fsdp_version = 1; }},
           {"slime", {0, 2, 2}, {0, 2, 3}, "FSDP", [](Execution& /*e*/) {}},
           {"openrlhf", {0, 8}, {0, 7}, "tp", split_by_tensor},
           {"prime-rl", {0, 3}, {0, 2}, "logits_chunk", [](Execution& e) { e.logits_chunk = 1024; }},
       }) {
    SCOPED_TRACE(row.framework);
    Execution e = default_execution(RpcType::train, Backend::fsdp);
    row.set(e);
    EXPECT_EQ(why_not_launchable(running(row.framework, row.has), train(), e), "");
    EXPECT_THAT(std::string(why_not_launchable(running(row.framework, row.lacks), train(), e)),
                testing::HasSubstr(std::string(row.named)));
  }
}

}  // namespace
}  // namespace sim
