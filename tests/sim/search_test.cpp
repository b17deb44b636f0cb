// Search against brute force, and its bounds and fast paths against whole replays.
#include "tests/support/search.h"

#include <gmock/gmock.h>

#include "scenarios/launchable.h"
#include "sim/plan/peak_finder.h"
#include "sim/search/judge.h"
#include "sim/search/root_bound.h"

namespace sim::test {
namespace {

using search::kNever;
using search::Objective;
using search::Pick;
using search::Picks;

/// Through every combination of the candidates, each replayed as `sim run` does. It knows nothing of the
/// search.
double best_of_all_candidates(Scenario scenario, std::size_t rpc = 0) {
  if (rpc == scenario.rpcs.size()) {
    const Costing costing(scenario);
    const PlacedPlan placed(scenario, costing);
    Evaluator evaluator(scenario, costing);
    if (evaluator.load(placed.plan()) != Flaw::none) return kNever;
    const Result result = evaluate(evaluator);
    return result.fits() ? static_cast<double>(result.makespan.count()) : kNever;
  }
  if (scenario.rpcs[rpc].candidates.empty()) return best_of_all_candidates(scenario, rpc + 1);
  double best = kNever;
  for (const Execution& candidate : std::exchange(scenario.rpcs[rpc].candidates, {})) {
    scenario.rpcs[rpc].placement = candidate;
    best = std::min(best, best_of_all_candidates(scenario, rpc + 1));
  }
  return best;
}

/// The cheapest completion that fits. On the way, no partial plan's bound may be above its own.
double best_completion(const search::Space& space, search::Judge& judge, Picks& plan, int rpc = 0) {
  if (rpc == space.size()) {
    const search::Score score = judge.evaluate(plan);
    return score.fits() ? score.cost : kNever;
  }
  const auto best_below = [&](Pick pick, std::size_t count, const auto& child) {
    double best = kNever;
    for (int index = 0; index < static_cast<int>(count); ++index) best = std::min(best, child(index));
    plan[rpc] = pick;
    EXPECT_LE(judge.bound(plan, kNever), best);
    return best;
  };
  const std::span<const search::Shape> shapes = space.rpcs()[rpc].shapes;
  return best_below({}, shapes.size(), [&](int shape) {
    return best_below({shape}, shapes[shape].first_devices.size(), [&](int place) {
      const int first = shapes[shape].first_devices[place];
      return best_below({shape, first}, shapes[shape].layouts.size(), [&](int layout) {
        const int offloads = shapes[shape].layouts[layout].offloads;
        return best_below({shape, first, layout},
                          space.variants(rpc, {shape, first, layout}).size() * offloads, [&](int index) {
                            plan[rpc] = {shape, first, layout, index / offloads, index % offloads};
                            return best_completion(space, judge, plan, rpc + 1);
                          });
      });
    });
  });
}

double best_in_space(const Scenario& scenario, Objective objective) {
  const Costing costing(scenario);
  const search::Space space(scenario, costing, {});
  search::Judge judge(space, objective);
  Picks plan(space.size());
  const double best = best_completion(space, judge, plan);
  EXPECT_LE(search::root_bound(space, objective), best);
  return best;
}

void expect_exact_to_find(double best, const Scenario& scenario, Objective objective = Objective::time) {
  const search::Answer answer =
      search_with("exact", scenario, {.run = {.objective = objective}, .headroom = 0});
  EXPECT_EQ(answer.status, best == kNever ? search::Status::infeasible : search::Status::optimal);
  EXPECT_EQ(answer.least_cost, best);
  ASSERT_EQ(answer.plans.empty(), best == kNever);
  if (answer.plans.empty()) return;
  // Among given costs there is nothing to settle.
  const bool estimates = std::ranges::any_of(scenario.rpcs, &Rpc::may_be_estimated);
  EXPECT_LE(answer.plans.front().cost, (estimates ? 1.01 : 1) * best);
}

TEST(Search, ExactEqualsBruteForceOnGivenCosts) {
  int infeasible = 0;
  for (int seed = 0; seed < 250; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Scenario scenario = random_given_scenario(random, 5);
    if (std::all_of(scenario.rpcs.begin(), scenario.rpcs.end(), [](const Rpc& rpc) { return rpc.model < 0; }))
      continue;
    for (Rpc& rpc : scenario.rpcs) {
      rpc.placement.reset();
      for (int count = rpc.model < 0 ? 0 : random.between(1, 3); count > 0; --count)
        rpc.candidates.push_back(random_given_execution(random, scenario.cluster.devices(), rpc.type));
    }
    const double best = best_of_all_candidates(scenario);
    infeasible += best == kNever ? 1 : 0;
    EXPECT_EQ(best_in_space(scenario, Objective::time), best);
    expect_exact_to_find(best, scenario);
    expect_exact_to_find(best_in_space(scenario, Objective::gpu_hours), scenario, Objective::gpu_hours);
    for (Pool& pool : scenario.cluster.pools) pool.price = 0.25 * random.between(1, 16);
    expect_exact_to_find(best_in_space(scenario, Objective::cost), scenario, Objective::cost);
  }
  EXPECT_THAT(infeasible, testing::AllOf(testing::Gt(0), testing::Lt(100)));
}

TEST(Search, SymmetryLosesNoOptimum) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Scenario scenario = random_given_scenario(random, 3);
    scenario.cluster.pools.resize(1);
    scenario.cluster.pools.front().devices_per_node = 2;
    for (Rpc& rpc : scenario.rpcs) {
      for (int size = 1; size <= 4 && rpc.model >= 0; size *= 2) {
        Execution execution = random_given_execution(random, 4, rpc.type);
        execution.tp = execution.etp = 1;
        execution.dp = size;
        execution.cost->time += std::chrono::seconds(4 / size);
        for (int first = 0; first < 4; first += size)
          rpc.candidates.emplace_back(execution).mesh = Mesh::range(first, size);
      }
      rpc.placement.reset();
    }
    const Costing costing(scenario);
    const search::Space space(scenario, costing, {});
    if (space.size() == 0) continue;
    Picks second_device(space.size());
    second_device[0] = {0, 1};
    EXPECT_TRUE(search::Symmetry(space, Objective::time).is_redundant(second_device, 0));
    expect_exact_to_find(best_of_all_candidates(scenario), scenario);
  }
}

TEST(Search, ExactEqualsBruteForceOnEstimatedCosts) {
  for (const auto& [framework, memory, staleness] :
       {std::tuple("none", 9, 0), {"verl", 12, 1}, {"areal", 7, 1}, {"realhf", 10, 0}}) {
    SCOPED_TRACE(framework);
    const Scenario scenario = parse(fmt::format(R"(
framework: {}
cluster: {{device: {{preset: a100-80gb, memory: {}GiB}}, nodes: 3, devices_per_node: 1, host_memory: 3GiB}}
models: {{actor: {{layers: 2, hidden: 4096, heads: 1, ffn: 8192, vocab: 512}}}}
workload: {{iterations: 5, prompts: 2, prompt_length: 64, response_length: 128}}
calibration: {{backend: {{process_memory: 128MiB}}, framework: {{node_memory: 64MiB}}}}
algorithm: grpo
rpcs: {{generate: {{staleness: {}}}}})",
                                                framework, memory, staleness),
                                    {}, Placements::searched)
                                  .scenario;
    for (const Objective objective : {Objective::time, Objective::gpu_hours}) {
      const double best = best_in_space(scenario, objective);
      EXPECT_LT(best, kNever);
      expect_exact_to_find(best, scenario, objective);
    }
  }
}

TEST(Search, ExactEqualsBruteForceWhereVariantsAreTied) {
  const Scenario scenario = parse(R"(
framework: verl
cluster: {device: {preset: a100-80gb, memory: 14GiB}, nodes: 1, devices_per_node: 1}
models: {critic: {layers: 2, hidden: 2048, heads: 2, ffn: 8192, vocab: 512, head: value}}
workload: {iterations: 3, prompts: 64, prompt_length: 64, response_length: {mean: 1000, max: 4000}}
rpcs: {values: {type: infer, model: critic}, train_critic: {type: train, model: critic, after: [values]}})",
                                  {}, Placements::searched)
                                .scenario;
  const double best = best_in_space(scenario, Objective::time);
  EXPECT_LT(best, kNever);
  expect_exact_to_find(best, scenario);

  const Costing costing(scenario);
  const search::Space space(scenario, costing, {});
  int replaced = 0;
  for (const Picks& picks : random_plans(space, 50, 0)) {
    const search::Placement placement = search::placement_of(space, picks);
    EXPECT_EQ(placement[0].micro_tokens, placement[1].micro_tokens);
    replaced += space.variant_that_goes(picks, 1) != picks[1].variant ? 1 : 0;
  }
  EXPECT_GT(replaced, 0);
}

TEST(Search, AStrategyCanReadTheSettingsOfAPick) {
  const Scenario scenario = search_example("ppo-7b", {"cluster.nodes=1", "workload.prompts=16"}).scenario;
  const search::Strategy reader{
      "reader", "", [](search::Search& search) {
        const search::Shape& whole = search.rpcs()[0].shapes.back();
        const int shape = static_cast<int>(search.rpcs()[0].shapes.size()) - 1;
        for (int layout = 0; layout < std::ssize(whole.layouts); ++layout) {
          int devices = 1;
          for (const std::string_view axis : {"tp", "pp", "cp", "dp"})
            devices *= std::stoi(search.setting(0, {shape, 0, layout}, axis));
          EXPECT_EQ(devices, whole.devices);
        }
        EXPECT_EQ(search.setting(0, {shape, 0, 0}, "recompute"), "none");
        EXPECT_EQ(search.setting(0, {shape, 0, 0}, "max_sequences"), "");
        const int last = static_cast<int>(search.variants(0, {shape, 0, 0}).size()) - 1;
        EXPECT_NE(search.setting(0, {shape, 0, 0, last}, "recompute"), "none");
        EXPECT_EQ(search.setting(0, {shape, 0, 0, 0, 2}, "offload"), "true");
        EXPECT_THROW(search.setting(0, {shape, 0}, "tp"), std::out_of_range);
      }};
  EXPECT_FALSE(search::find_best(scenario, reader, {}).plans.empty());
}

TEST(Search, TheDeadlineLeavesOnlyFineMeshesOut) {
  const Scenario scenario = search_example("ppo-7b", {"cluster.nodes=3", "workload.prompts=24"}).scenario;
  const Costing costing(scenario);
  const search::Space space(scenario, costing, {{.deadline = std::chrono::steady_clock::now()}});
  EXPECT_TRUE(space.is_cut_short());
  for (const search::Candidates& rpc : space.rpcs()) {
    ASSERT_EQ(rpc.shapes.size(), 2U);
    EXPECT_EQ(std::pair(rpc.shapes[0].devices, rpc.shapes[1].devices), std::pair(16, 24));
  }
}

TEST(Search, AMeshOfALargePoolIsWholeStepsOrWhatTheyLeave) {
  const Scenario scenario = search_example("ppo-7b", {"cluster.nodes=13"}).scenario;
  std::vector<int> nodes;
  for (const search::AlignedMesh& aligned : search::aligned_meshes(scenario.cluster, 4)) {
    if (aligned.mesh.size() >= 8) nodes.push_back(aligned.mesh.size() / 8);
  }
  EXPECT_EQ(nodes, (std::vector{1, 2, 4, 5, 8, 9, 12, 13}));
}

TEST(Search, ScoresAreThoseOfAFreshReplay) {
  const std::string mixed =
      "cluster={pools: [{device: h20, nodes: 1}, {device: h800, nodes: 2, host_memory: 100GiB}]}";
  const std::vector<std::vector<std::string>> settings{
      {"cluster.nodes=5"},
      {mixed},
      {"cluster={device: gb200, nodes: 7, devices_per_node: 4, scale_up_domain: 12}"},
      {"models.actor=qwen3-30b-a3b", "placement={train: {mesh: all, backend: fsdp}}"}};
  for (std::vector<std::string> overrides : settings) {
    SCOPED_TRACE(overrides.front());
    overrides.insert(overrides.end(),
                     {"workload.prompts=64", "workload.iterations=6", "workload.response_length=500"});
    const Scenario scenario = search_example("ppo-7b", overrides).scenario;
    const Costing costing(scenario);
    const search::Space space(scenario, costing, {});
    search::Judge judge(space, Objective::time);
    for (const Picks& picks : random_plans(space, 40, 0)) {
      Plan plan(scenario.rpcs.size());
      space.fill(picks, space.size(), plan);
      const Scenario placed = with_plan(scenario, plan);
      const Costing fresh(placed);
      const PlacedPlan fresh_plan(placed, fresh);
      Evaluator evaluator(placed, fresh);
      ASSERT_EQ(evaluator.load(fresh_plan.plan()), Flaw::none);
      const Result result = evaluate(evaluator);
      const search::Score score = judge.evaluate(picks);
      EXPECT_EQ(score.cost, static_cast<double>(result.makespan.count()));
      EXPECT_EQ(score.fits(), result.fits());
      EXPECT_EQ(Bytes() - PeakFinder(evaluator).worst_excess(0), result.tightest().headroom());
    }
  }
}

TEST(Search, NoVariantBeatsItsLayoutAndEverySizeIsOffered) {
  const Scenario scenario = search_example("ppo-7b", {"cluster.nodes=3", "workload.prompts=96"}).scenario;
  const Costing costing(scenario);
  const search::Space space(scenario, costing, {});
  for (const int rpc : {0, 1}) {
    std::vector<int> sizes;
    for (int shape = 0; shape < std::ssize(space.rpcs()[rpc].shapes); ++shape) {
      const auto& [devices, first_devices, layouts] = space.rpcs()[rpc].shapes[shape];
      sizes.push_back(devices);
      const double fastest = space.variants(rpc, {shape, 0, 0}).front().time_ns;
      EXPECT_TRUE(rpc == 0 ? fastest == layouts[0].least_ns : fastest >= layouts[0].least_ns);
      const int last = static_cast<int>(layouts.size()) - 1;
      EXPECT_GE(space.variants(rpc, {shape, 0, last}).front().time_ns, layouts[last].least_ns);
    }
    // A 7B trainer does not fit on one device.
    EXPECT_EQ(sizes, rpc == 0 ? (std::vector{2, 4, 8, 16, 24}) : (std::vector{1, 2, 4, 8, 16, 24}));
  }
}

TEST(Search, AFrameworkGetsOnlyWhatItCanLaunch) {
  for (const std::string framework : {"verl", "nemo-rl", "areal", "realhf"}) {
    std::vector<std::string> overrides{"framework=" + framework, "workload.prompts=64"};
    // AReaL has no engine for a reward model.
    if (framework == "areal") overrides.emplace_back("models.reward=null");
    const Scenario scenario = search_example("ppo-7b", overrides).scenario;
    const search::Answer answer = search_with("anneal", scenario, {.run = {.evaluations = 3000, .top = 4}});
    ASSERT_GT(answer.plans.size(), 1U) << framework;
    for (const search::Proposal& plan : answer.plans) EXPECT_EQ(why_not_launchable(plan.scenario), "");
  }
}

TEST(Search, AStrategysMistakeIsAnErrorNotACrash) {
  const Scenario scenario = six_rpc_ppo(1);
  const search::Strategy careless{"careless", "", [](search::Search& search) {
                                    search.run_round(2, 1, [&](int /*job*/, search::Worker& worker) {
                                      worker.evaluate(Picks(search.rpcs().size(), {0, 9, 0, 0}));
                                    });
                                  }};
  EXPECT_THAT([&] { search::find_best(scenario, careless, {.run = {.threads = 2}}); },
              testing::ThrowsMessage<std::out_of_range>(testing::HasSubstr("the first device 9")));
}

}  // namespace
}  // namespace sim::test
