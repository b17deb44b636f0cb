// What each inference engine does by itself, by release. docs/memory.md and docs/time.md have the tables.
#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim {

/// The V1 engine is vLLM's default from here on: see its pull 13726.
inline constexpr Release kVllmV1{0, 8};
/// The PyTorch backend is TensorRT-LLM's default from here on: see its docs/source/release-notes.md.
inline constexpr Release kTrtllmOnPyTorch{1, 0};

EngineBehaviour engine_behaviour(const RunningRpc& rpc);

}  // namespace sim
