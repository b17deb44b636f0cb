#include "models/workload/length_distribution.h"

#include <gmock/gmock.h>

#include "models/workload/fullest.h"
#include "tests/support/estimates.h"

namespace sim::test {
namespace {

Workload varied_workload() {
  return {.prompts = 20'000,
          .samples_per_prompt = 4,
          .prompt_length = Lengths{.mean = 150, .max = 600},
          .response_length = Lengths{.mean = 900, .max = 6000}};
}

LengthDistribution distribution_of(const Workload& workload) { return Sequences(workload, 0).distribution(); }

/// This is the slow reference: it draws so many sequences from a large sample, and adds them up.
int draw_tokens(const Sequences& sample, int sequences, Random& random) {
  int tokens = 0;
  for (int i = 0; i < sequences; ++i)
    tokens += sample.few_draws()[0].length(random.between(0, sample.size() - 1));
  return tokens;
}

TEST(LengthDistribution, KeepsTheMeanAndTheCaps) {
  Workload workload = varied_workload();
  EXPECT_NEAR(distribution_of(workload).mean(), 1050, 1e-3);
  EXPECT_LE(distribution_of(workload).points().back().tokens, 6600 + 1e-3);
  workload.response_length = Lengths{.mean = 400, .max = 1000, .observed = {100, 100, 1000}};
  EXPECT_NEAR(distribution_of(workload).mean(), 550, 1e-3);
}

TEST(LengthDistribution, TwoLengthsGiveABinomialTail) {
  const LengthDistribution coin =
      distribution_of({.prompts = 1,
                       .prompt_length = Lengths::fixed(0),
                       .response_length = Lengths{.mean = 550, .max = 1000, .observed = {100, 1000}}});
  EXPECT_NEAR(coin.chance_of_more_than(9500, 10), 1.0 / 1024, 1e-6);
  EXPECT_NEAR(coin.chance_of_more_than(8600, 10), 11.0 / 1024, 1e-6);
  EXPECT_EQ(coin.chance_of_more_than(10'001, 10), 0);
  EXPECT_NEAR(coin.longest(0.5).mean(), 1000, 1e-3);
}

TEST(LengthDistribution, AgreesWithDrawingAtRandom) {
  const Sequences sample(varied_workload(), 0);
  Random random(3);
  constexpr int kDraws = 60'000;
  for (const int sequences : {2, 8, 50}) {
    std::vector<int> sums(kDraws);
    for (int& sum : sums) sum = draw_tokens(sample, sequences, random);
    std::sort(sums.rbegin(), sums.rend());
    for (const int exceeding : {600, 6000}) {
      EXPECT_NEAR(sample.distribution().chance_of_more_than(sums[exceeding], sequences) * kDraws / exceeding,
                  1, 0.2)
          << sequences;
    }
    // The fullest of 100 is above this in half of all tries. A skewed sum is overstated a little.
    const int median = sums[static_cast<std::size_t>(kDraws * (1 - std::exp2(-1.0 / 100)))];
    EXPECT_THAT(sample.distribution().fullest_of(100, sequences) / median,
                testing::AllOf(testing::Gt(0.98), testing::Lt(1.08)))
        << sequences;
  }
}

TEST(FullestMicroBatch, SortingPutsAReplicasLongestTogether) {
  Call call("qwen2.5-7b", RpcType::train, 8, Backend::fsdp);
  call.workload = varied_workload();
  call.workload.prompts = 2048;
  call.execution.micro_batch = 8;
  const Sequences sequences(call.workload, 0);
  std::vector<int> lengths(sequences.size());
  for (int i = 0; i < sequences.size(); ++i) lengths[i] = sequences.few_draws()[0].length(i);
  std::sort(lengths.rbegin(), lengths.rend());
  int longest_of_first_replica = 0;
  for (int i = 0; i < 8; ++i) longest_of_first_replica += lengths[8 * i];

  const auto worst = [&](std::string_view release) {
    return fullest_loads(sequences, call.under("verl", release).setup()).worst.tokens;
  };
  EXPECT_NEAR(worst("0.8") / longest_of_first_replica, 1, 0.1);
  EXPECT_LT(worst("0.9"), 0.6 * worst("0.8"));
  EXPECT_EQ(worst("0.6"), worst("0.9"));
}

}  // namespace
}  // namespace sim::test
