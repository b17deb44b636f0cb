#include "models/memory/chunking.h"

#include <algorithm>

namespace sim {

Dataflow with_loop(Dataflow flow, StepRange region, double slice) {
  std::vector<bool> depends_on_slice(flow.values.size());
  for (std::size_t value = 0; value < flow.values.size(); ++value)
    depends_on_slice[value] = flow.values[value].size.grows();
  const auto any_sliced = [&](const ValueList& values) {
    return std::any_of(values.begin(), values.end(), [&](ValueId value) { return depends_on_slice[value]; });
  };
  Loop loop{region, slice};
  for (int index = region.first; index <= region.last; ++index) {
    const auto step = flow.steps.begin() + index;
    if (any_sliced(step->inputs) || any_sliced(step->outputs)) {
      // A sum over tokens has a fixed size, yet changes with every slice.
      for (const ValueId value : step->outputs) depends_on_slice[value] = true;
    } else {
      std::rotate(flow.steps.begin() + loop.steps.first++, step, step + 1);
    }
  }
  flow.loops.push_back(loop);
  return flow;
}

std::optional<StepRange> find_region(const Dataflow& flow, const Load& load, StepRange within) {
  const Peak whole = find_peak(flow, lifetimes_of(flow), load, within);
  const auto sliceable = [&](int step) { return within.contains(step) && !flow.steps[step].mixes_tokens; };
  std::optional<StepRange> best;
  double lowest = whole.bytes;
  for (int first = whole.step; sliceable(first); --first) {
    for (int last = whole.step; sliceable(last); ++last) {
      const StepRange region{first, last};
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
