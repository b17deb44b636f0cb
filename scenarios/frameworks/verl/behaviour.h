#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::verl {

/// The backends are those of each tag's docker/Dockerfile.stable.*, or before 0.6.1 of
/// docs/start/install.rst.
inline constexpr auto kReleases = std::to_array<KnownRelease>({
    {{0, 1, 0}, {2024, 12}, {.vllm = {0, 6, 3}, .megatron = {0, 4, 0}}},
    {{0, 2, 0}, {2025, 2}, {.vllm = {0, 6, 3}, .megatron = {0, 4, 0}}},
    {{0, 3, 0}, {2025, 3}, {.vllm = {0, 8, 2}, .sglang = {0, 4, 4}, .megatron = {0, 11, 0}}},
    {{0, 4, 0}, {2025, 6}, {.vllm = {0, 8, 5}, .sglang = {0, 4, 6}, .megatron = {0, 12, 0}}},
    {{0, 4, 1}, {2025, 6}, {.vllm = {0, 8, 5}, .sglang = {0, 4, 6}, .megatron = {0, 12, 0}}},
    {{0, 5, 0}, {2025, 7}, {.vllm = {0, 8, 5}, .sglang = {0, 4, 6}, .megatron = {0, 12, 0}}},
    {{0, 6, 0},
     {2025, 10},
     {.vllm = {0, 10, 0}, .sglang = {0, 5, 2}, .megatron = {0, 13, 0}},
     "an FSDP reference is kept in fp32, and Megatron's loss makes more copies of the logits"},
    {{0, 6, 1},
     {2025, 11},
     {.vllm = {0, 11, 0}, .sglang = {0, 5, 5}, .megatron = {0, 14, 0}},
     "each replica sorts its sequences, so the longest meet in one micro-batch"},
    {{0, 7, 0}, {2026, 1}, {.vllm = {0, 12, 0}, .sglang = {0, 5, 6}, .megatron = {0, 15, 0}}},
    {{0, 7, 1},
     {2026, 3},
     {.vllm = {0, 17, 0}, .sglang = {0, 5, 9}, .trtllm = {1, 3, 0}, .megatron = {0, 16, 0}},
     "vLLM runs in a process of its own"},
    {{0, 8, 0},
     {2026, 6},
     {.vllm = {0, 20, 2}, .sglang = {0, 5, 12}, .trtllm = {1, 3, 0}, .megatron = {0, 16, 0}}},
    {{0, 9, 0},
     {2026, 8},
     {.vllm = {0, 24, 0}, .sglang = {0, 5, 12}, .trtllm = {1, 3, 0}, .megatron = {0, 18, 0}},
     "FSDP keeps the whole gradient on every device between micro-batches"},
});

void behave(const RunningRpc& rpc, Behaviour& behaviour);

}  // namespace sim::verl
