#pragma once

#include "models/setup.h"

namespace sim {

/// What a backend's process holds on each device outside PyTorch's allocator, even while it is offloaded.
struct RuntimeMemory {
  explicit RuntimeMemory(const RpcSetup& setup);

  double context = 0;
  double libraries = 0;
  double communicators = 0;
  double graphs = 0;

  double total() const { return context + libraries + communicators + graphs; }
};

}  // namespace sim
