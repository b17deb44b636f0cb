#include "models/memory/dataflow.h"

#include <boost/container/small_vector.hpp>

namespace sim {

double Lifetime::bytes(const Value& value, const Load& load) const {
  return value.size.at(slice > 0 && slice < load.tokens ? load * (slice / load.tokens) : load);
}

std::vector<Lifetime> lifetimes_of(const Dataflow& flow) {
  std::vector<Lifetime> lifetimes(flow.values.size(), {.steps = {-1, -1}});
  const int steps = static_cast<int>(flow.steps.size());
  for (int step = 0; step < steps; ++step) {
    for (const ValueId value : flow.steps[step].inputs) lifetimes[value].steps.last = step;
    for (const ValueId value : flow.steps[step].outputs) lifetimes[value].steps = {step, step};
  }
  for (const ValueId value : flow.results) lifetimes[value].steps.last = steps;
  for (const Loop& loop : flow.loops) {
    for (Lifetime& lifetime : lifetimes) {
      const bool born_inside = loop.steps.contains(lifetime.steps.first);
      const bool dies_inside = loop.steps.contains(lifetime.steps.last);
      if (born_inside && dies_inside) {
        lifetime.slice = loop.slice;
      } else if (born_inside) {
        lifetime.steps.first = loop.steps.first;
      } else if (dies_inside) {
        lifetime.steps.last = loop.steps.last;
      }
    }
  }
  return lifetimes;
}

Peak find_peak(const Dataflow& flow, std::span<const Lifetime> lifetimes, const Load& load, StepRange range) {
  // Entry s + 1 is the change as step s starts. Whole bytes keep the sums exact, so ties stay ties.
  boost::container::small_vector<double, 96> change(flow.steps.size() + 3, 0.0);
  for (std::size_t value = 0; value < lifetimes.size(); ++value) {
    const double bytes = std::round(lifetimes[value].bytes(flow.values[value], load));
    change[lifetimes[value].steps.first + 1] += bytes;
    change[lifetimes[value].steps.last + 2] -= bytes;
  }
  Peak peak{range.first, 0};
  double live = change[0];
  for (int step = 0; step <= range.last; ++step) {
    live += change[step + 1];
    if (step >= range.first && live > peak.bytes) peak = {step, live};
  }
  return peak;
}

Peak find_peak(const Dataflow& flow, const Load& load) {
  return find_peak(flow, lifetimes_of(flow), load, flow.all_steps());
}

Footprint live_during(int step, const Dataflow& flow, std::span<const Lifetime> lifetimes, const Load& load) {
  std::array<double, kMemoryKinds> bytes{};
  for (std::size_t value = 0; value < lifetimes.size(); ++value) {
    if (!lifetimes[value].steps.contains(step)) continue;
    bytes[static_cast<std::size_t>(flow.values[value].kind)] +=
        lifetimes[value].bytes(flow.values[value], load);
  }
  Footprint live;
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) {
    if (bytes[kind] > 0) live.add(kAllMemoryKinds[kind], bytes[kind]);
  }
  return live;
}

}  // namespace sim
