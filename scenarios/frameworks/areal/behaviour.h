#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::areal {

/// The backends are the pins of each tag's Dockerfile or pyproject.toml.
inline constexpr auto kReleases = std::to_array<KnownRelease>({
    {{0, 1, 0}, {2025, 3}, {.vllm = {0, 6, 3}, .megatron = {0, 6, 0}}},
    {{0, 2, 0}, {2025, 3}, {.vllm = {0, 6, 3}, .sglang = {0, 4, 0}}},
    {{0, 3, 0}, {2025, 6}, {.vllm = {0, 8, 5}, .sglang = {0, 4, 6}, .megatron = {0, 11, 0}}},
    {{0, 4, 0}, {2025, 11}, {.vllm = {0, 10, 2}, .sglang = {0, 5, 2}, .megatron = {0, 13, 0}}},
    {{0, 5, 0}, {2025, 12}, {.vllm = {0, 11, 0}, .sglang = {0, 5, 5}, .megatron = {0, 13, 0}}},
    {{1, 0, 0}, {2026, 3}, {.vllm = {0, 14, 0}, .sglang = {0, 5, 7}, .megatron = {0, 13, 0}}},
    {{1, 0, 4}, {2026, 5}, {.vllm = {0, 19, 1}, .sglang = {0, 5, 10}, .megatron = {0, 17, 0}}},
});

void behave(const RunningRpc& rpc, Behaviour& behaviour);

}  // namespace sim::areal
