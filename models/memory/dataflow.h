// Instructions that read and write tensors, and the memory that is live as they run.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <boost/container/static_vector.hpp>

#include "models/memory/footprint.h"
#include "models/workload/load.h"

namespace sim {

using ValueId = std::int16_t;
using ValueList = boost::container::static_vector<ValueId, 6>;
inline constexpr ValueId kNoValue = -1;

struct Value {
  Size size;
  MemoryKind kind = MemoryKind::activations;
  bool has_gradient = true;
};

struct Instruction {
  std::string_view name;
  ValueList inputs;
  ValueList outputs;          ///< One that nothing reads is scratch space.
  bool mixes_tokens = false;  ///< Whether a token's result depends on other tokens.
  std::int16_t origin = 0;    ///< The operation it was made from, which survives reordering and copying.
};

/// Instructions `first` to `last`, both included.
struct InstructionRange {
  int first = 0;
  int last = -1;

  bool contains(int instruction) const { return first <= instruction && instruction <= last; }
  int size() const { return last - first + 1; }
  bool operator==(const InstructionRange&) const = default;
};

/// Instructions that run over `slice` tokens at a time. What they read from before the loop lives until it
/// ends, what they leave for later is allocated whole when it starts, and the rest is the size of a slice.
struct Loop {
  InstructionRange instructions;
  double slice = 1;
};

/// A value lives from the instruction that writes it, or from the start if none does, to the last that reads
/// it.
struct Dataflow {
  std::vector<Value> values;
  std::vector<Instruction> instructions;
  ValueList results;  ///< These outlive the last instruction.
  boost::container::static_vector<Loop, 3> loops;

  ValueId add(const Value& value) {
    values.push_back(value);
    return static_cast<ValueId>(values.size() - 1);
  }
  InstructionRange all_instructions() const { return {0, static_cast<int>(instructions.size()) - 1}; }
};

struct Lifetime {
  /// A value that no instruction writes starts at -1, and a result ends after the last instruction.
  InstructionRange instructions;
  double slice = 0;  ///< Tokens, if the value exists only a slice at a time; else 0.

  double bytes(const Value& value, const Load& load) const;
};

/// One for each value.
std::vector<Lifetime> lifetimes_of(const Dataflow& flow);

struct Peak {
  int instruction = 0;
  double bytes = 0;
};

/// The first of the instructions in `range` during which the most is live.
Peak find_peak(const Dataflow& flow, std::span<const Lifetime> lifetimes, const Load& load,
               InstructionRange range);
Peak find_peak(const Dataflow& flow, const Load& load);
Footprint live_during(int instruction, const Dataflow& flow, std::span<const Lifetime> lifetimes,
                      const Load& load);

}  // namespace sim
