#include <atomic>

#include <gmock/gmock.h>

#include "sim/plan/ledger.h"
#include "sim/plan/peak_finder.h"
#include "tests/support/scenarios.h"

namespace {
std::atomic<std::int64_t> allocations = 0;
}

// The sanitizers' own allocator has a hook for this.
#ifdef SIM_SANITIZE
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void __sanitizer_malloc_hook(const volatile void* /*memory*/,
                                                                       std::size_t /*size*/) {
  ++allocations;
}
#else
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace sim::test {
namespace {

TEST(Evaluator, AllocatesNothingOnceWarm) {
  const Scenario scenario = example("ppo-8b", {"workload.iterations=40"}).scenario;
  const Costing costing(scenario);
  const PlacedPlan placed(scenario, costing);
  std::vector<Plan> plans(2, placed.plan());
  plans[1][2].first_device = 0;
  plans[1][3].first_device = 4;
  Evaluator evaluator(scenario, costing);
  Ledger ledger(evaluator);
  PeakFinder peaks(evaluator);
  const auto allocations_of_a_round = [&] {
    const std::int64_t before = allocations;
    for (const Plan& plan : plans) {
      evaluator.load(plan);
      evaluator.makespan(scenario.iterations);
      ledger.host_excess();
      peaks.worst_excess(0);
    }
    return allocations - before;
  };
  EXPECT_GT(allocations_of_a_round(), 0);
  allocations_of_a_round();
  EXPECT_EQ(allocations_of_a_round(), 0);
}

}  // namespace
}  // namespace sim::test
