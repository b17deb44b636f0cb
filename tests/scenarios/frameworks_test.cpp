// Each test holds for every framework in the list, so a new one is checked without a line here.
#include <gtest/gtest.h>

#include "scenarios/format/placement.h"
#include "scenarios/launchable.h"

namespace sim {
namespace {

TEST(Frameworks, EachIsFoundByItsName) {
  for (const Framework* framework : frameworks()) EXPECT_EQ(&find_framework(framework->name), framework);
}

TEST(Frameworks, EachCanLaunchItsOwnHabits) {
  for (const Framework* framework : frameworks()) {
    const Scenario scenario{.framework = framework};
    const Habits& habits = framework->habits;
    for (const RpcType type : {RpcType::generate, RpcType::infer, RpcType::train}) {
      Execution e = default_execution(type, type == RpcType::generate ? habits.generator : habits.trainer);
      e.sync.mode = habits.on_policy_sync;
      const OffloadLevels levels = offload_levels(scenario, {.type = type}, e.backend);
      ASSERT_FALSE(levels.empty()) << framework->name;
      for (const Offload offload : levels) {
        e.offload = offload;
        EXPECT_EQ(why_not_launchable(scenario, type, e), "") << framework->name;
      }
    }
  }
}

TEST(Frameworks, AnOnlyContextModeIsStatedJustWhereTheRulesAllowOne) {
  for (const Framework* framework : frameworks()) {
    const Scenario scenario{.framework = framework};
    for (const Backend backend : {Backend::fsdp, Backend::megatron}) {
      std::vector<ContextMode> allowed;
      for (const ContextMode mode : {ContextMode::ring, ContextMode::ulysses}) {
        Execution e = default_execution(RpcType::train, backend);
        e.cp = 2;
        e.cp_mode = mode;
        if (why_not_launchable(scenario, RpcType::train, e).empty()) allowed.push_back(mode);
      }
      EXPECT_EQ(only_context_mode(scenario, backend),
                allowed.size() == 1 ? std::optional(allowed.front()) : std::nullopt)
          << framework->name << " on " << name_of(backend);
    }
  }
}

}  // namespace
}  // namespace sim
