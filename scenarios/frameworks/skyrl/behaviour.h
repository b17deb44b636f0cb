#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::skyrl {

/// The backends are the pins of each tag's pyproject.toml. The earlier series, skyrl-train, is not known.
inline constexpr auto kReleases = std::to_array<KnownRelease>({
    {{0, 1, 0}, {2026, 3}, {.vllm = {0, 16, 0}, .megatron = {0, 16, 0}}},
    {{0, 2, 0}, {2026, 4}, {.vllm = {0, 19, 0}, .megatron = {0, 16, 0}}},
    {{0, 3, 0}, {2026, 7}, {.vllm = {0, 23, 0}, .megatron = {0, 18, 0}}},
});

void behave(const RunningRpc& rpc, Behaviour& behaviour);

}  // namespace sim::skyrl
