#pragma once

#include "sim/plan/device_memory.h"

namespace sim {

/// Finds the fullest device of the evaluator's plan without walking the cluster. Memory grows only where a
/// slab begins, so it looks only there. It refers to the evaluator, and keeps its storage.
class PeakFinder {
 public:
  explicit PeakFinder(const Evaluator& evaluator) : evaluator_(evaluator), memory_(evaluator) {}

  /// The most by which a device that is in use is overfull; negative if all have room. `margin` is the share
  /// of a device that counts as taken.
  Bytes worst_excess(double margin);

 private:
  const Evaluator& evaluator_;
  DeviceMemory memory_;
};

}  // namespace sim
