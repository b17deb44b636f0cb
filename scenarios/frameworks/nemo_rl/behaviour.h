#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::nemo_rl {

/// The backends are the pins of each tag's pyproject.toml or uv.lock.
inline constexpr auto kReleases = std::to_array<KnownRelease>({
    {{0, 1, 0}, {2025, 3}, {.vllm = {0, 8, 0}}},
    {{0, 2, 0}, {2025, 4}, {.vllm = {0, 8, 4}}},
    {{0, 3, 0}, {2025, 7}, {.vllm = {0, 9, 0}, .megatron = {0, 13, 0}}},
    {{0, 4, 0},
     {2025, 11},
     {.vllm = {0, 10, 0}, .megatron = {0, 15, 0}},
     "the allocator has no expandable segments"},
    {{0, 5, 0}, {2026, 1}, {.vllm = {0, 11, 2}, .megatron = {0, 15, 0}}},
    {{0, 6, 0}, {2026, 4}, {.vllm = {0, 17, 1}, .sglang = {0, 5, 10}, .megatron = {0, 17, 0}}},
    {{0, 7, 0}, {2026, 7}, {.vllm = {0, 20, 0}, .sglang = {0, 5, 12}, .megatron = {0, 18, 0}}},
});

/// This stands for the source after 0.7.0, which has no tag yet.
inline constexpr Release kAfterTheLastTag{0, 7, 1};

void behave(const RunningRpc& rpc, Behaviour& behaviour);

}  // namespace sim::nemo_rl
