#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::openrlhf {

/// The engines are the pins of each tag's setup.py.
inline constexpr auto kReleases = std::to_array<KnownRelease>({
    {{0, 4, 0}, {2024, 7}, {.vllm = {0, 4, 2}}},
    {{0, 5, 0}, {2024, 11}, {.vllm = {0, 4, 2}}},
    {{0, 6, 0}, {2025, 2}, {.vllm = {0, 7, 2}}},
    {{0, 7, 0}, {2025, 4}, {.vllm = {0, 8, 3}}},
    {{0, 8, 0}, {2025, 5}, {.vllm = {0, 8, 5}}},
    {{0, 9, 0}, {2025, 10}, {.vllm = {0, 11, 0}}},
    {{0, 10, 0}, {2026, 4}, {.vllm = {0, 19, 0}}},
    {{0, 11, 0}, {2026, 8}, {.vllm = {0, 27, 1}}},
});

/// From 0.9.1 its engines are AsyncLLM's, to which it passes no limits. They then get the defaults of vLLM's
/// config/scheduler.py.
inline std::optional<EngineLimits> only_engine_limits(const Release& release) {
  return release >= Release{0, 9, 1} ? std::optional(EngineLimits{128, 2048}) : std::nullopt;
}

void behave(const RunningRpc& rpc, Behaviour& behaviour);

}  // namespace sim::openrlhf
