#include "models/workload/batching.h"

#include <gmock/gmock.h>

#include "tests/support/estimates.h"

namespace sim::test {
namespace {

TEST(Lengths, MeetTheirMeanTheirCapAndTheShareAtIt) {
  for (const double at_max : {0.002, 0.02, 0.1}) {
    const std::vector<int> drawn = stratified_lengths({.mean = 1500, .max = 8192, .at_max = at_max}, 10000);
    EXPECT_NEAR(std::accumulate(drawn.begin(), drawn.end(), 0.0) / 10000, 1500, 1);
    EXPECT_NEAR(static_cast<double>(std::count(drawn.begin(), drawn.end(), 8192)) / 10000, at_max, 0.001);
    EXPECT_EQ(drawn.back(), 8192);
  }
}

TEST(Lengths, OfOnePromptAreCorrelated) {
  const auto gap_between_siblings = [](double correlation) {
    const Sequences sequences({.prompts = 4000,
                               .samples_per_prompt = 2,
                               .prompt_length = Lengths::fixed(1),
                               .response_length = Lengths{.mean = 1000, .max = 1 << 20},
                               .length_correlation = correlation},
                              0);
    double squares = 0;
    for (int i = 0; i < sequences.size(); i += 2)
      squares += std::pow(std::log(1.0 * sequences.response_length(i) / sequences.response_length(i + 1)), 2);
    return squares / 4000;
  };
  for (const double correlation : {0.0, 0.6, 0.9})
    EXPECT_NEAR(gap_between_siblings(correlation) / (2 * 0.7 * 0.7), 1 - correlation, 0.05);
}

TEST(Lengths, TheSeedMattersLittle) {
  for (const RpcType type : {RpcType::train, RpcType::generate}) {
    Call call("qwen2.5-7b", type, 8);
    call.workload = {.prompts = 512,
                     .samples_per_prompt = 8,
                     .prompt_length = Lengths::fixed(256),
                     .response_length = Lengths{.mean = 1200, .max = 8192}};
    call.execution.micro_tokens = 16384;
    for (const int seed : {1, 2, 3})
      EXPECT_NEAR(
          estimate_rpc(call.setup(), Sequences(call.workload, seed)).time.total().count() / call.seconds(), 1,
          0.07);
  }
}

TEST(Packing, KeepsEveryTokenWithinTheBudget) {
  Random random(7);
  for (int i = 0; i < 200; ++i) {
    std::vector<int> lengths(random.between(1, 80));
    for (int& length : lengths) length = random.between(1, 1000);
    std::sort(lengths.rbegin(), lengths.rend());
    double packed = 0;
    for (const Load& bin : pack_evenly(lengths, 1, 1500, kEveryToken)) {
      EXPECT_LE(bin.tokens, 1500);
      packed += bin.tokens;
    }
    EXPECT_EQ(packed, std::accumulate(lengths.begin(), lengths.end(), 0));
  }
}

TEST(Packing, ASequenceAboveTheBudgetRunsAloneAndTheRestArePacked) {
  std::vector<double> tokens;
  for (const Load& bin : pack_evenly(std::vector{5000, 500, 500, 500, 500}, 1, 1000, kEveryToken))
    tokens.push_back(bin.tokens);
  EXPECT_EQ(tokens, (std::vector<double>{5000, 1000, 1000}));
}

TEST(Packing, ALastMicroBatchMayBeShort) {
  Call call("qwen2.5-7b", RpcType::train, 8);
  call.execution.micro_batch = 5;
  const Batching batching = plan_batches(Sequences(call.workload, 0), call.setup(), kEveryToken);
  EXPECT_EQ(batching.micro_batches, 7);
  EXPECT_DOUBLE_EQ(batching.mean().tokens * 7, 32 * 2048);
}

TEST(Packing, ReplicasWaitForTheSlowestUnlessBalancedByTokens) {
  Call call("qwen2.5-7b", RpcType::train, 16, Backend::fsdp);
  call.workload.response_length = Lengths{.mean = 1000, .max = 8000};
  const auto idle_share = [&] {
    return plan_batches(Sequences(call.workload, 0), call.setup(), kEveryToken).idle_share;
  };
  EXPECT_GT(idle_share(), 0.4);
  call.execution.micro_tokens = 20000;
  EXPECT_LT(idle_share(), 0.02);
}

}  // namespace
}  // namespace sim::test
