#include "models/pipeline.h"

#include <gmock/gmock.h>

#include "tests/support/estimates.h"

namespace sim::test {
namespace {

struct Pass {
  bool forward = true;
  int micro_batch = 0;
  int round = 0;  ///< Which of the stage's virtual stages.
};

/// The order of Megatron's schedules on one stage: a warm-up, one forward and one backward in turn, a
/// cool-down.
std::vector<Pass> passes_of(int stage, int pp, int vpp, int micro_batches) {
  const int total = micro_batches * vpp;
  const auto nth = [&](int n, bool forward) {
    const int round = n / pp % vpp;
    return Pass{forward, n / (pp * vpp) * pp + n % pp, forward ? round : vpp - 1 - round};
  };
  const int warm_up = std::min(total, vpp == 1 ? pp - stage - 1 : 2 * (pp - stage - 1) + (vpp - 1) * pp);
  std::vector<Pass> passes;
  for (int n = 0; n < total + warm_up; ++n) {
    if (n < total) passes.push_back(nth(n, true));
    if (n >= warm_up) passes.push_back(nth(n - warm_up, false));
  }
  return passes;
}

/// Runs every pass. A micro-batch takes `times[stage]` on a stage, a third of it forward.
double simulated_time(const std::vector<double>& times, int vpp, int micro_batches) {
  const int pp = static_cast<int>(times.size());
  const int last = pp * vpp - 1;
  std::map<std::tuple<bool, int, int>, double> ends;
  std::vector<double> free(pp);
  std::vector<std::size_t> next(pp);
  for (bool moved = true; std::exchange(moved, false);) {
    for (int stage = 0; stage < pp; ++stage) {
      const std::vector<Pass> passes = passes_of(stage, pp, vpp, micro_batches);
      for (; next[stage] < passes.size(); ++next[stage], moved = true) {
        const auto [forward, micro_batch, round] = passes[next[stage]];
        const int place = round * pp + stage;
        const auto needed =
            ends.find(forward ? std::tuple(true, micro_batch, place - 1)
                              : std::tuple(place == last, micro_batch, std::min(place + 1, last)));
        if (needed == ends.end() && (!forward || place > 0)) break;
        free[stage] = std::max(free[stage], needed == ends.end() ? 0 : needed->second) +
                      times[stage] / vpp * (forward ? 1 : 2) / 3;
        ends[{forward, micro_batch, place}] = free[stage];
      }
    }
  }
  return free.front();
}

double closed_form_time(const std::vector<double>& times, int vpp, int micro_batches) {
  const std::vector<Seconds> stages(times.begin(), times.end());
  return micro_batches * *std::max_element(times.begin(), times.end()) +
         pipeline_bubble(stages, vpp, micro_batches, true).count();
}

TEST(Pipeline, TimeIsExactForEvenStagesOrASlowLastOne) {
  for (const int pp : {2, 4, 8}) {
    std::vector<double> times(pp, 1);
    for (const int vpp : {1, 2, 3}) {
      for (const int groups : {1, 2, 5})
        EXPECT_NEAR(closed_form_time(times, vpp, groups * pp), simulated_time(times, vpp, groups * pp), 1e-9);
    }
    times.back() = 1.7;
    for (const int micro_batches : {1, 2, 3, 20})
      EXPECT_NEAR(closed_form_time(times, 1, micro_batches), simulated_time(times, 1, micro_batches), 1e-9);
  }
}

TEST(Pipeline, TimeIsCloseForUnevenStages) {
  Random random(5);
  for (int i = 0; i < 100; ++i) {
    std::vector<double> times(random.pick({2, 4, 8}));
    for (double& time : times) time = random.between(80, 120) / 100.0;
    const int vpp = random.pick({1, 2});
    const int micro_batches = static_cast<int>(times.size()) * random.between(2, 6);
    EXPECT_NEAR(closed_form_time(times, vpp, micro_batches) / simulated_time(times, vpp, micro_batches), 1,
                0.08);
  }
}

TEST(Pipeline, InFlightMemoryIsThatOfAWalk) {
  Random random(6);
  for (int i = 0; i < 500; ++i) {
    const int pp = random.pick({2, 4, 8});
    const int stage = random.between(0, pp - 1);
    std::vector<double> saved(random.between(1, 4));
    for (double& bytes : saved) bytes = random.between(0, 9);
    const int micro_batches = saved.size() == 1 ? random.between(1, 20) : pp * random.between(1, 4);
    double held = 0;
    double most = 0;
    for (const Pass& pass : passes_of(stage, pp, static_cast<int>(saved.size()), micro_batches)) {
      held += (pass.forward ? 1 : -1) * saved[pass.round];
      most = std::max(most, held);
    }
    EXPECT_EQ(most_in_flight(saved, stage, pp, micro_batches), most);
  }
}

TEST(Pipeline, AnAutomaticSplitCountsTheEmbeddingAndTheHead) {
  EXPECT_THAT(layers_per_virtual_stage({.pp = 8, .stage_layers = {.automatic = true}}, 94),
              testing::ElementsAre(11, 12, 12, 12, 12, 12, 12, 11));
  EXPECT_THAT(layers_per_virtual_stage({.pp = 8}, 94), testing::IsEmpty());
}

}  // namespace
}  // namespace sim::test
