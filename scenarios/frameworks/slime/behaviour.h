#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::slime {

/// The backends are those of each tag's docker/Dockerfile. Megatron is pinned by commit, and named by how it
/// behaves.
inline constexpr auto kReleases = std::to_array<KnownRelease>({
    {{0, 1, 0}, {2025, 9}, {.sglang = {0, 5, 0}, .megatron = {0, 14, 0}}},
    {{0, 2, 0}, {2025, 11}, {.sglang = {0, 5, 5}, .megatron = {0, 14, 0}}},
    {{0, 2, 2}, {2026, 1}, {.sglang = {0, 5, 7}, .megatron = {0, 15, 0}}},
    {{0, 2, 3}, {2026, 3}, {.sglang = {0, 5, 9}, .megatron = {0, 15, 0}}},
    {{0, 2, 4}, {2026, 3}, {.sglang = {0, 5, 9}, .megatron = {0, 15, 0}}},
    {{0, 3, 0}, {2026, 5}, {.sglang = {0, 5, 12}, .megatron = {0, 16, 0}}},
    {{0, 3, 1}, {2026, 8}, {.sglang = {0, 5, 15}, .megatron = {0, 16, 0}}},
});

void behave(const RunningRpc& rpc, Behaviour& behaviour);

}  // namespace sim::slime
