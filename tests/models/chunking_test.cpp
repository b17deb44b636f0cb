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
  flow.instructions = {{"attention", {x}, {attended, scratch}, true},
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
  const auto instructions_in = [&](int first, int end) {
    return std::vector(looped.instructions.begin() + first, looped.instructions.begin() + end);
  };
  const std::vector<Instruction> after =
      instructions_in(loop.instructions.last + 1, static_cast<int>(looped.instructions.size()));
  const auto read_after = [&](ValueId value) {
    return std::any_of(after.begin(), after.end(), [&](const Instruction& instruction) {
      return std::count(instruction.inputs.begin(), instruction.inputs.end(), value) > 0;
    });
  };
  Dataflow flat{.values = looped.values,
                .instructions = instructions_in(0, loop.instructions.first),
                .results = looped.results};
  const std::size_t allocate = flat.instructions.size();
  flat.instructions.push_back({"allocate outputs"});
  for (int done = 0; done < tokens; done += static_cast<int>(loop.slice)) {
    std::map<ValueId, ValueId> own;
    for (Instruction instruction : instructions_in(loop.instructions.first, loop.instructions.last + 1)) {
      for (ValueId& input : instruction.inputs) input = own.contains(input) ? own[input] : input;
      for (const ValueId output : std::exchange(instruction.outputs, {})) {
        if (!read_after(output)) {
          instruction.outputs.push_back(
              own[output] = flat.add({{.fixed = looped.values[output].size.per_token *
                                                std::min<double>(loop.slice, tokens - done)}}));
        } else if (done == 0) {
          flat.instructions[allocate].outputs.push_back(output);
        }
      }
      flat.instructions.push_back(instruction);
    }
  }
  flat.instructions.insert(flat.instructions.end(), after.begin(), after.end());
  return flat;
}

/// Allocates each instruction's outputs, then frees whatever no later instruction reads.
double walked_peak(const Dataflow& flow, const Load& load) {
  std::map<ValueId, double> live{{0, flow.values[0].size.at(load)}};
  double peak = 0;
  for (auto instruction = flow.instructions.begin(); instruction != flow.instructions.end(); ++instruction) {
    for (const ValueId output : instruction->outputs) live[output] = flow.values[output].size.at(load);
    peak = std::max(peak, std::accumulate(live.begin(), live.end(), 0.0,
                                          [](double sum, const auto& entry) { return sum + entry.second; }));
    std::erase_if(live, [&](const auto& entry) {
      return std::none_of(instruction + 1, flow.instructions.end(), [&](const Instruction& later) {
        return std::count(later.inputs.begin(), later.inputs.end(), entry.first) > 0;
      });
    });
  }
  return peak;
}

TEST(Chunking, FindsARegionWithTwoOutputsAndHoistsItsInvariant) {
  const Dataflow flow = small_graph(1);
  const std::optional<InstructionRange> region = find_region(flow, {.tokens = 100}, flow.all_instructions());
  ASSERT_EQ(region, (InstructionRange{1, 5}));
  const Dataflow looped = with_loop(flow, *region, 10);
  EXPECT_EQ(looped.instructions[1].name, "gather");
  EXPECT_EQ(looped.loops.front().instructions, (InstructionRange{2, 5}));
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
  EXPECT_EQ(find_region(flow, {.tokens = 100}, flow.all_instructions()), std::nullopt);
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
