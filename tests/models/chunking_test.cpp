#include "models/memory/chunking.h"

#include <gmock/gmock.h>

#include "models/memory/memory_tree.h"
#include "tests/support/estimates.h"

namespace sim::test {
namespace {

/// x -> attention -> up (with a gathered weight) -> activation -> {down, statistic} -> mix.
Dataflow small_graph(double attention_scratch) {
  Dataflow flow;
  const auto rows = [&](double bytes) { return flow.add({{.per_token = bytes}}); };
  const ValueId x = rows(2);
  const ValueId scratch = rows(attention_scratch);
  const ValueId attended = rows(2);
  const ValueId weight = flow.add({{.fixed = 300}});
  const ValueId wide = rows(40);
  const ValueId active = rows(40);
  const ValueId narrow = rows(2);
  const ValueId statistic = rows(1);
  const ValueId out = rows(2);
  flow.steps = {{"attention", {x}, {attended, scratch}, true},
                {"up", {attended}, {wide}},
                {"gather", {}, {weight}},
                {"activation", {wide, weight}, {active}},
                {"down", {active}, {narrow}},
                {"statistic", {active}, {statistic}},
                {"mix", {narrow, statistic}, {out}, true}};
  flow.results = {out};
  return flow;
}

/// The loop written out: each turn has its own small tensors, and writes into outputs that exist whole.
Dataflow unrolled(const Dataflow& looped, int tokens) {
  const Loop loop = looped.loops.front();
  const auto steps_in = [&](int first, int end) {
    return std::vector(looped.steps.begin() + first, looped.steps.begin() + end);
  };
  const std::vector<Step> after = steps_in(loop.steps.last + 1, static_cast<int>(looped.steps.size()));
  const auto read_after = [&](ValueId value) {
    return std::any_of(after.begin(), after.end(), [&](const Step& step) {
      return std::count(step.inputs.begin(), step.inputs.end(), value) > 0;
    });
  };
  Dataflow flat{.values = looped.values, .steps = steps_in(0, loop.steps.first), .results = looped.results};
  const std::size_t allocate = flat.steps.size();
  flat.steps.push_back({"allocate outputs"});
  for (int done = 0; done < tokens; done += static_cast<int>(loop.slice)) {
    std::map<ValueId, ValueId> own;
    for (Step step : steps_in(loop.steps.first, loop.steps.last + 1)) {
      for (ValueId& input : step.inputs) input = own.contains(input) ? own[input] : input;
      for (const ValueId output : std::exchange(step.outputs, {})) {
        if (!read_after(output)) {
          step.outputs.push_back(own[output] =
                                     flat.add({{.fixed = looped.values[output].size.per_token *
                                                         std::min<double>(loop.slice, tokens - done)}}));
        } else if (done == 0) {
          flat.steps[allocate].outputs.push_back(output);
        }
      }
      flat.steps.push_back(step);
    }
  }
  flat.steps.insert(flat.steps.end(), after.begin(), after.end());
  return flat;
}

/// Allocates each step's outputs, then frees whatever no later step reads.
double walked_peak(const Dataflow& flow, const Load& load) {
  std::map<ValueId, double> live{{0, flow.values[0].size.at(load)}};
  double peak = 0;
  for (auto step = flow.steps.begin(); step != flow.steps.end(); ++step) {
    for (const ValueId output : step->outputs) live[output] = flow.values[output].size.at(load);
    peak = std::max(peak, std::accumulate(live.begin(), live.end(), 0.0,
                                          [](double sum, const auto& entry) { return sum + entry.second; }));
    std::erase_if(live, [&](const auto& entry) {
      return std::none_of(step + 1, flow.steps.end(), [&](const Step& later) {
        return std::count(later.inputs.begin(), later.inputs.end(), entry.first) > 0;
      });
    });
  }
  return peak;
}

TEST(Chunking, FindsARegionWithTwoOutputsAndHoistsItsInvariant) {
  const Dataflow flow = small_graph(1);
  const std::optional<StepRange> region = find_region(flow, {.tokens = 100}, flow.all_steps());
  ASSERT_EQ(region, (StepRange{1, 5}));
  const Dataflow looped = with_loop(flow, *region, 10);
  EXPECT_EQ(looped.steps[1].name, "gather");
  EXPECT_EQ(looped.loops.front().steps, (StepRange{2, 5}));
}

TEST(Chunking, ItsPeakIsThatOfTheUnrolledLoop) {
  const Dataflow flow = small_graph(1);
  const Load load{.tokens = 100};
  EXPECT_EQ(find_peak(flow, load).bytes, walked_peak(flow, load));
  for (const double slice : {1, 7, 10, 33, 50, 99}) {
    const Dataflow looped = with_loop(flow, {1, 5}, slice);
    EXPECT_EQ(find_peak(looped, load).bytes, walked_peak(unrolled(looped, 100), load)) << slice;
  }
}

TEST(Chunking, RefusesToCutThroughAttention) {
  const Dataflow flow = small_graph(500);
  EXPECT_EQ(find_region(flow, {.tokens = 100}, flow.all_steps()), std::nullopt);
}

TEST(Chunking, PicksTheLargestSliceWithinABudget) {
  const auto within = [](double budget) {
    return largest_slice(100, [&](int slice) {
      return find_peak(with_loop(small_graph(1), {1, 5}, slice), {.tokens = 100}).bytes <= budget;
    });
  };
  // The input, the weight and both outputs take 800 bytes, and each token of a slice 80.
  EXPECT_EQ(within(800 + 80 * 25 + 79), 25);
  EXPECT_EQ(within(879), std::nullopt);
}

TEST(Chunking, FindsTheHeadOfQwenAt32kTokensUnprompted) {
  Call call("qwen2.5-7b", RpcType::train, 8, Backend::fsdp);
  call.workload.response_length = Lengths::fixed(32768);
  call.execution.recompute.whole_layers = Recompute::kEveryLayer;
  const StageTree stage = memory_tree(call.setup(), Sequences(call.workload, 0)).stages[0];
  EXPECT_EQ(stage.chunk_key, "logits_chunk");
  EXPECT_EQ(stage.sliceable, "output matmul to loss cross entropy");

  const RpcCost whole = call.cost();
  call.execution.logits_chunk = 1024;
  EXPECT_LT(call.cost().stages[0].active.total(), whole.stages[0].active.total() - Bytes::nearest(15 * kGiB));
  EXPECT_GT(call.cost().duration, whole.duration) << "the slices are computed twice";
}

}  // namespace
}  // namespace sim::test
