#include "models/workload/draws.h"

#include <boost/random/normal_distribution.hpp>
#include <gmock/gmock.h>

#include "models/serving/slowest_replica.h"
#include "sim/base/csv.h"
#include "tests/support/estimates.h"

namespace sim::test {
namespace {

Workload workload_of(int prompts, int samples, Lengths responses) {
  return {.prompts = prompts,
          .samples_per_prompt = samples,
          .prompt_length = Lengths::fixed(200),
          .response_length = std::move(responses)};
}

int longest_of(const Draw& draw) { return *std::max_element(draw.responses.begin(), draw.responses.end()); }

double mean_longest(const Sequences& sequences) {
  double sum = 0;
  for (const Draw& draw : sequences.many_draws()) sum += longest_of(draw);
  return sum / static_cast<double>(sequences.many_draws().size());
}

/// This is the slow reference: every step is drawn by itself, and nothing is stratified.
class PlainDraws {
 public:
  explicit PlainDraws(const Workload& workload)
      : workload_(workload),
        points_(
            points_of(*workload.response_length, kResponseSpreads, static_cast<int>(workload.sequences()))) {}

  Draw next() {
    Draw draw{workload_.samples_per_prompt, {workload_.prompt_length->max}, {}};
    const double correlation = workload_.length_correlation;
    for (int prompt = 0; prompt < workload_.prompts; ++prompt) {
      const double shared = std::sqrt(correlation) * normal_(random_);
      for (int sample = 0; sample < workload_.samples_per_prompt; ++sample) {
        const int slice =
            NormalSlices::fine().slice_of(shared + std::sqrt(1 - correlation) * normal_(random_));
        draw.responses.push_back(static_cast<int>(std::lround(points_[slice].tokens)));
      }
    }
    return draw;
  }

 private:
  Workload workload_;
  LengthPoints points_;
  std::mt19937_64 random_{1};
  boost::random::normal_distribution<double> normal_;
};

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) { *this = {count + 1, sum + value, squares + value * value}; }
  double mean() const { return sum / count; }
  double deviation() const { return std::sqrt(squares / count - mean() * mean()); }
};

TEST(Lengths, MeetTheirMeanTheirCapAndTheShareAtIt) {
  for (const double at_max : {0.002, 0.02, 0.1}) {
    const Sequences sequences(workload_of(10000, 1, {.mean = 1500, .max = 8192, .at_max = at_max}), 0);
    const std::vector<int>& drawn = sequences.few_draws()[0].responses;
    EXPECT_NEAR(std::accumulate(drawn.begin(), drawn.end(), 0.0) / 10000, 1500, 1);
    EXPECT_NEAR(static_cast<double>(std::count(drawn.begin(), drawn.end(), 8192)) / 10000, at_max, 0.001);
    EXPECT_EQ(longest_of(sequences.few_draws()[0]), 8192);
  }
}

TEST(Lengths, OfOnePromptAreCorrelated) {
  for (const double correlation : {0.0, 0.6, 0.9, 1.0}) {
    Workload workload = workload_of(4000, 2, {.mean = 1000, .max = 1 << 20, .spread = 0.7});
    workload.length_correlation = correlation;
    const std::vector<int> drawn = Sequences(workload, 0).few_draws()[0].responses;
    double squares = 0;
    for (std::size_t i = 0; i < drawn.size(); i += 2)
      squares += std::pow(std::log(1.0 * drawn[i] / drawn[i + 1]), 2);
    EXPECT_NEAR(squares / 4000 / (2 * 0.7 * 0.7), 1 - correlation, 0.05);
  }
}

TEST(Lengths, AShareAtTheCapOfOneAStepIsMetInEveryStep) {
  std::vector<int> observed(256, 100);
  observed.back() = 5000;
  EXPECT_EQ(mean_longest(Sequences(workload_of(32, 8, {.mean = 300, .max = 5000, .at_max = 1.0 / 256}), 0)),
            5000);
  EXPECT_EQ(mean_longest(Sequences(workload_of(32, 8, {.mean = 119, .max = 5000, .observed = observed}), 0)),
            5000);
}

/// The table sums up public traces, and its rows that end in "-cut" the same traces under a cap that 3%
/// reach. A longest is the mean over all choices of so many responses, in whole prompts.
TEST(Lengths, TheUsualShapeHasTheLongestResponsesOfRealRollouts) {
  Moments usual;
  Moments log_normal;
  std::vector<double> correlations;
  for (const TableRow& row : read_table(file_text("tests/data/response_lengths.csv"))) {
    const int samples = std::stoi(row.at("samples_per_prompt"));
    if (!row.at("name").ends_with("-cut")) correlations.push_back(std::stod(row.at("correlation")));
    for (const auto& [count, column] : {std::pair(32, "longest_of_32"), std::pair(128, "longest_of_128"),
                                        std::pair(std::stoi(row.at("batch")), "longest_of_batch")}) {
      const double real = std::stod(row.at(column));
      Workload workload = workload_of(count / samples, samples,
                                      {.mean = std::stod(row.at("mean")), .max = std::stoi(row.at("cap"))});
      const double ratio = real / mean_longest(Sequences(workload, 0));
      EXPECT_THAT(ratio, testing::AllOf(testing::Gt(1 / 1.6), testing::Lt(1.6))) << row.at("name") << column;
      usual.add(std::log(ratio));
      workload.response_length->spread = 0.7;
      log_normal.add(std::log(real / mean_longest(Sequences(workload, 0))));
    }
  }
  EXPECT_NEAR(usual.mean(), 0, 0.02);
  EXPECT_LT(usual.deviation(), 0.12);
  EXPECT_LT(usual.squares, log_normal.squares / 4);
  ASSERT_EQ(correlations.size(), 12);
  std::sort(correlations.begin(), correlations.end());
  EXPECT_NEAR(Workload().length_correlation, (correlations[5] + correlations[6]) / 2, 0.02);
}

TEST(Draws, HaveTheLongestResponseAndTheScatterOfPlainOnes) {
  for (const auto& [prompts, samples] :
       {std::pair(1, 1), std::pair(4, 16), std::pair(64, 4), std::pair(200, 1)}) {
    const Workload workload = workload_of(prompts, samples, {.mean = 500, .max = 16000});
    PlainDraws plain(workload);
    Moments longest;
    Moments tokens;
    for (int step = 0; step < 2'000'000 / (prompts * samples + 50); ++step) {
      const Draw draw = plain.next();
      longest.add(longest_of(draw));
      tokens.add(std::accumulate(draw.responses.begin(), draw.responses.end(), 200.0 * prompts * samples));
    }
    const Sequences sequences(workload, 0);
    EXPECT_NEAR(mean_longest(sequences) / longest.mean(), 1, 0.02) << prompts;
    EXPECT_NEAR(sequences.token_deviation() * tokens.mean() / tokens.deviation(), 1, 0.15) << prompts;
  }
}

TEST(Draws, TheSpreadForALongestResponseGivesIt) {
  Workload workload = workload_of(64, 16, {.mean = 500, .max = 8000});
  for (const double longest : {900, 3000, 7000}) {
    workload.response_length->spread =
        spread_for_longest(*workload.response_length, LengthGroups::of_responses(workload), longest);
    EXPECT_NEAR(mean_longest(Sequences(workload, 0)) / longest, 1, 0.002);
  }
}

/// A step costs 5 ms, and more for each token that it computes or reads.
EngineModel engine_of(int max_sequences, double cache_tokens) {
  EngineModel engine{
      .step_cost = [](int tokens, int) { return EngineStepCost{Seconds(5e-3 + 3e-5 * tokens)}; },
      .max_sequences = max_sequences,
      .max_batched_tokens = 8192};
  entry_for(engine.attention, kEveryToken).per_cached_token = Seconds(2.5e-8);
  entry_for(engine.cache.layers, kEveryToken).bytes_per_token = 1;
  engine.cache.bytes = cache_tokens;
  return engine;
}

TEST(ExpectedGeneration, AgreesWithEveryReplicaOfManyPlainDraws) {
  struct Case {
    Workload workload;
    int replicas;
    Routing routing;
    EngineModel engine;
  };
  const Lengths free{.mean = 400, .max = 32000};
  const Lengths capped{.mean = 4000, .max = 16000};
  const std::vector<Case> cases{{workload_of(64, 8, free), 8, Routing::split, engine_of(256, 1e6)},
                                {workload_of(256, 8, free), 2, Routing::round_robin, engine_of(256, 1e6)},
                                {workload_of(8, 16, capped), 1, Routing::split, engine_of(256, 1e6)},
                                {workload_of(256, 8, capped), 16, Routing::round_robin, engine_of(256, 1e6)},
                                {workload_of(256, 8, capped), 16, Routing::split, engine_of(256, 2e5)},
                                {workload_of(256, 16, capped), 64, Routing::split, engine_of(256, 1e6)},
                                {workload_of(2048, 1, capped), 16, Routing::split, engine_of(32, 1e6)}};
  for (const auto& [workload, replicas, routing, engine] : cases) {
    PlainDraws plain(workload);
    const auto size = static_cast<int>(workload.sequences());
    Moments reference;
    for (int step = 0; step < 1'000'000 / size; ++step) {
      const Draw draw = plain.next();
      Seconds slowest{};
      for (int replica = 0; replica < replicas; ++replica) {
        const std::vector<Request> requests = requests_on(route_of(replica, replicas, size, routing), draw);
        slowest = std::max(slowest, run_replica(requests, engine).time.total());
      }
      reference.add(slowest.count());
    }
    Moments mean;
    Moments deviation;
    for (int seed = 0; seed < 20; ++seed) {
      const Sequences sequences(workload, seed);
      const PickedDraws picked = pick_draws(sequences, replicas, routing);
      const GenerationTime fast = slowest_replica(engine, sequences, picked, replicas, Replicas::all);
      EXPECT_LE(slowest_replica(engine, sequences, picked, replicas, Replicas::busiest).time.total(),
                fast.time.total() * (1 + 1e-12));
      mean.add(fast.time.total().count());
      deviation.add(fast.deviation.count());
    }
    const std::string name = fmt::format("{} sequences on {} replicas", size, replicas);
    EXPECT_NEAR(mean.mean() / reference.mean(), 1, 0.025) << name;
    EXPECT_NEAR(deviation.mean() / reference.deviation(), 1, 0.25) << name;
    EXPECT_LT(mean.deviation(), reference.deviation() / 3) << name;
  }
}

}  // namespace
}  // namespace sim::test
