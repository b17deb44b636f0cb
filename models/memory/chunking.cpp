#include "models/memory/chunking.h"

#include <algorithm>

namespace sim {

Dataflow with_loop(Dataflow flow, InstructionRange region, double slice) {
  std::vector<bool> depends_on_slice(flow.values.size());
  for (std::size_t value = 0; value < flow.values.size(); ++value)
    depends_on_slice[value] = flow.values[value].size.grows();
  const auto any_sliced = [&](const ValueList& values) {
    return std::any_of(values.begin(), values.end(), [&](ValueId value) { return depends_on_slice[value]; });
  };
  Loop loop{region, slice};
  for (int index = region.first; index <= region.last; ++index) {
    const auto instruction = flow.instructions.begin() + index;
    if (any_sliced(instruction->inputs) || any_sliced(instruction->outputs)) {
      // A sum over tokens has a fixed size, yet changes with every slice.
      for (const ValueId value : instruction->outputs) depends_on_slice[value] = true;
    } else {
      std::rotate(flow.instructions.begin() + loop.instructions.first++, instruction, instruction + 1);
    }
  }
  flow.loops.push_back(loop);
  return flow;
}

std::optional<InstructionRange> find_region(const Dataflow& flow, const Load& load, InstructionRange within) {
  const Peak whole = find_peak(flow, lifetimes_of(flow), load, within);
  const auto sliceable = [&](int instruction) {
    return within.contains(instruction) && !flow.instructions[instruction].mixes_tokens;
  };
  std::optional<InstructionRange> best;
  double lowest = whole.bytes;
  for (int first = whole.instruction; sliceable(first); --first) {
    for (int last = whole.instruction; sliceable(last); ++last) {
      const InstructionRange region{first, last};
      const Dataflow looped = with_loop(flow, region, 1);
      const double peak = find_peak(looped, lifetimes_of(looped), load, within).bytes;
      if (peak < lowest || (peak == lowest && best && region.size() < best->size())) {
        best = region;
        lowest = peak;
      }
    }
  }
  return best;
}

std::optional<int> largest_slice(int tokens, const std::function<bool(int slice)>& fits) {
  int fitting = 0;
  for (int too_large = tokens + 1; too_large - fitting > 1;) {
    const int middle = fitting + (too_large - fitting) / 2;
    (fits(middle) ? fitting : too_large) = middle;
  }
  return fitting > 0 ? std::optional(fitting) : std::nullopt;
}

}  // namespace sim
