#include "models/memory/dataflow.h"

#include <boost/container/small_vector.hpp>

namespace sim {

double Lifetime::bytes(const Value& value, const Load& load) const {
  return value.size.at(slice > 0 && slice < load.tokens ? load * (slice / load.tokens) : load);
}

std::vector<Lifetime> lifetimes_of(const Dataflow& flow) {
  std::vector<Lifetime> lifetimes(flow.values.size(), {.instructions = {-1, -1}});
  const int instructions = static_cast<int>(flow.instructions.size());
  for (int instruction = 0; instruction < instructions; ++instruction) {
    for (const ValueId value : flow.instructions[instruction].inputs)
      lifetimes[value].instructions.last = instruction;
    for (const ValueId value : flow.instructions[instruction].outputs)
      lifetimes[value].instructions = {instruction, instruction};
  }
  for (const ValueId value : flow.results) lifetimes[value].instructions.last = instructions;
  for (const Loop& loop : flow.loops) {
    for (Lifetime& lifetime : lifetimes) {
      const bool born_inside = loop.instructions.contains(lifetime.instructions.first);
      const bool dies_inside = loop.instructions.contains(lifetime.instructions.last);
      if (born_inside && dies_inside) {
        lifetime.slice = loop.slice;
      } else if (born_inside) {
        lifetime.instructions.first = loop.instructions.first;
      } else if (dies_inside) {
        lifetime.instructions.last = loop.instructions.last;
      }
    }
  }
  return lifetimes;
}

Peak find_peak(const Dataflow& flow, std::span<const Lifetime> lifetimes, const Load& load,
               InstructionRange range) {
  // Entry s + 1 is the change as instruction s starts. Whole bytes keep the sums exact, so ties stay ties.
  boost::container::small_vector<double, 96> change(flow.instructions.size() + 3, 0.0);
  for (std::size_t value = 0; value < lifetimes.size(); ++value) {
    const double bytes = std::round(lifetimes[value].bytes(flow.values[value], load));
    change[lifetimes[value].instructions.first + 1] += bytes;
    change[lifetimes[value].instructions.last + 2] -= bytes;
  }
  Peak peak{range.first, 0};
  double live = change[0];
  for (int instruction = 0; instruction <= range.last; ++instruction) {
    live += change[instruction + 1];
    if (instruction >= range.first && live > peak.bytes) peak = {instruction, live};
  }
  return peak;
}

Peak find_peak(const Dataflow& flow, const Load& load) {
  return find_peak(flow, lifetimes_of(flow), load, flow.all_instructions());
}

Footprint live_during(int instruction, const Dataflow& flow, std::span<const Lifetime> lifetimes,
                      const Load& load) {
  std::array<double, kMemoryKinds> bytes{};
  for (std::size_t value = 0; value < lifetimes.size(); ++value) {
    if (!lifetimes[value].instructions.contains(instruction)) continue;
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
