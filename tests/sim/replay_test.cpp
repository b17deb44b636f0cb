#include <gmock/gmock.h>

#include "sim/plan/peak_finder.h"
#include "sim/plan/tracing.h"
#include "tests/support/scenarios.h"
#include "tests/support/slow_replay.h"

namespace sim::test {
namespace {

void expect_same_schedule(const Trace& trace, const SlowReplay& slow) {
  ASSERT_EQ(trace.instances.size(), slow.dispatch_order.size());
  std::vector<std::set<int>> waits(trace.instances.size());
  for (const EdgeRow& edge : trace.edges)
    EXPECT_TRUE(waits[edge.target].insert(slow.dispatch_order[edge.source]).second);
  for (std::size_t i = 0; i < trace.instances.size(); ++i) {
    const InstanceRow& row = trace.instances[i];
    const SlowInstance& wanted = slow.instances[slow.dispatch_order[i]];
    ASSERT_EQ(std::tuple(row.rpc, row.kind, row.iteration, row.ready_ns, row.start_ns, row.end_ns),
              std::tuple(wanted.rpc, static_cast<int>(wanted.kind), wanted.iteration, wanted.ready.count(),
                         wanted.start.count(), wanted.end.count()));
    EXPECT_EQ(waits[i], wanted.waits_for);
    EXPECT_EQ(row.start_ns, row.waited_for < 0 ? 0 : trace.instances[row.waited_for].end_ns);
  }
}

void expect_exclusive_devices(const Trace& trace) {
  std::vector<std::int64_t> busy_until(trace.devices.size());
  for (const InstanceRow& row : trace.instances) {
    for (const MeshRow& run : trace.meshes) {
      for (int device = run.first_device; device <= run.last_device && run.mesh == row.mesh; ++device)
        EXPECT_LE(std::exchange(busy_until[device], row.end_ns), row.start_ns);
    }
  }
}

void expect_balanced_ledgers(const Trace& trace, const Result& result, const SlowReplay& slow) {
  std::vector<std::int64_t> totals(result.groups.size());
  std::vector<std::int64_t> peaks(result.groups.size());
  for (const MemoryRow& row : trace.memory) {
    ASSERT_EQ(row.total_bytes, totals[row.group] += row.delta_bytes);
    peaks[row.group] = std::max(peaks[row.group], row.total_bytes);
  }
  for (const DeviceRow& row : trace.devices) {
    EXPECT_EQ(row.peak_bytes, slow.device_peaks[row.device].count());
    EXPECT_EQ(row.peak_bytes, peaks[row.group]);
    EXPECT_EQ(totals[row.group], total_of(result.groups[row.group].resident).count());
  }
  EXPECT_EQ(result.host_peak, *std::max_element(slow.node_ram.begin(), slow.node_ram.end()));
  EXPECT_EQ(result.fits(), slow.fits);
}

TEST(Replay, AgreesWithTheSlowEngineOnRandomDags) {
  std::map<std::string, int> seen;
  for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Scenario scenario = random_given_scenario(random, 7);
    scenario.iterations = std::min(scenario.iterations, 6);
    const SlowReplay slow = replay_slowly(scenario);
    const Costing costing(scenario);
    const PlacedPlan placed(scenario, costing);
    Evaluator evaluator(scenario, costing);
    ASSERT_EQ(evaluator.load(placed.plan()) != Flaw::none, slow.refused);
    ++seen[slow.refused ? "refused" : (slow.fits ? "fits" : "overfull")];
    if (slow.refused) continue;
    const Result result = evaluate(evaluator);
    const Trace trace = record_trace(evaluator, result);
    expect_same_schedule(trace, slow);
    expect_exclusive_devices(trace);
    expect_balanced_ledgers(trace, result, slow);
    EXPECT_EQ(std::max(PeakFinder(evaluator).worst_excess(0), Ledger(evaluator).host_excess()) == Bytes(),
              slow.fits);

    Scenario half = scenario;
    half.iterations /= 2;
    EXPECT_EQ(result.step, Seconds(slow.makespan - replay_slowly(half).makespan) /
                               (scenario.iterations - half.iterations));
  }
  EXPECT_THAT(seen,
              testing::AllOf(testing::SizeIs(3), testing::Each(testing::Pair(testing::_, testing::Gt(10)))));
}

/// Such jobs take the dispatcher's other path, and their overlaps more than one word.
TEST(Replay, AgreesWithTheSlowEngineOnManyMeshes) {
  for (int seed = 0; seed < 2; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Scenario scenario;
    while (scenario.rpcs.size() < 80) scenario = random_given_scenario(random, 90);
    scenario.iterations = 3;
    scenario.cluster.pools.resize(1);
    scenario.cluster.pools.front().nodes = 25;
    std::set<Mesh> meshes;
    for (Rpc& rpc : scenario.rpcs) {
      if (!rpc.placement) continue;
      rpc.placement->sync.mode = SyncMode::push;
      // Odd seeds have meshes with gaps.
      const int first = random.between(0, 89);
      const int second = seed % 2 == 1 ? random.between(0, 97) : first;
      rpc.placement->mesh = Mesh({{first, first + random.between(1, 10)}, {second, second + 2}});
      rpc.placement->dp = rpc.placement->mesh.size();
      rpc.placement->tp = 1;
      meshes.insert(rpc.placement->mesh);
    }
    const SlowReplay slow = replay_slowly(scenario);
    const Costing costing(scenario);
    const PlacedPlan placed(scenario, costing);
    Evaluator evaluator(scenario, costing);
    ASSERT_GT(meshes.size(), 64U);
    ASSERT_EQ(evaluator.load(placed.plan()), Flaw::none);
    expect_same_schedule(record_trace(evaluator, evaluate(evaluator)), slow);
    EXPECT_EQ(evaluator.makespan(scenario.iterations), slow.makespan);
  }
}

TEST(Replay, SkippingRepeatsGivesTheMakespanOfAFullReplay) {
  for (int seed = 0; seed < 1500; ++seed) {
    Random random(seed);
    const Scenario scenario = random_given_scenario(random, 8);
    const Costing costing(scenario);
    const PlacedPlan placed(scenario, costing);
    Evaluator evaluator(scenario, costing);
    if (evaluator.load(placed.plan()) != Flaw::none) continue;
    const int iterations = random.between(1, 150);
    ASSERT_EQ(evaluator.makespan(iterations), evaluator.replay(iterations, [](const Instance&) {})) << seed;
  }
}

TEST(Replay, ARepeatingScheduleIsNotReplayedInFull) {
  const Scenario scenario = example("given-costs").scenario;
  const Costing costing(scenario);
  const PlacedPlan placed(scenario, costing);
  Evaluator evaluator(scenario, costing);
  ASSERT_EQ(evaluator.load(placed.plan()), Flaw::none);
  // 400 million instances would take gigabytes.
  EXPECT_EQ(evaluator.makespan(100'000'010) - evaluator.makespan(10), 100'000'000 * std::chrono::seconds(42));
}

}  // namespace
}  // namespace sim::test
