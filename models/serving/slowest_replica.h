// The mean over draws of the time that an engine's slowest replica takes.
#pragma once

#include "models/serving/continuous_batching.h"
#include "models/workload/routing.h"

namespace sim {

/// The likeliest suspect of each draw alone gives a lower bound, and no count of preemptions.
enum class Replicas : std::uint8_t { all, busiest };

struct GenerationTime {
  TimeBreakdown time;            ///< Of the slowest replica.
  Seconds deviation{};           ///< Of that time, from one draw to the next.
  std::int64_t preemptions = 0;  ///< On all replicas.
};

GenerationTime slowest_replica(const EngineModel& engine, const Sequences& sequences,
                               const PickedDraws& picked, int replicas, Replicas which);

/// Lists the requests of one replica.
std::vector<Request> requests_on(const Route& route, const Draw& draw);

}  // namespace sim
