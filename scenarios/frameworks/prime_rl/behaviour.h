#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::prime_rl {

/// The engines are the pins of each tag's uv.lock.
inline constexpr auto kReleases = std::to_array<KnownRelease>({
    {{0, 1, 0}, {2025, 7}, {.vllm = {0, 9, 1}}},
    {{0, 2, 0}, {2025, 12}, {.vllm = {0, 12, 0}}},
    {{0, 3, 0}, {2026, 1}, {.vllm = {0, 12, 0}}},
    {{0, 4, 0}, {2026, 2}, {.vllm = {0, 14, 0}}},
    {{0, 5, 0}, {2026, 3}, {.vllm = {0, 17, 0}}},
    {{0, 6, 0}, {2026, 6}, {.vllm = {0, 22, 0}}},
    {{0, 7, 0}, {2026, 7}, {.vllm = {0, 24, 0}}},
    {{0, 8, 0}, {2026, 8}, {.vllm = {0, 26, 0}}},
});

void behave(const RunningRpc& rpc, Behaviour& behaviour);

}  // namespace sim::prime_rl
