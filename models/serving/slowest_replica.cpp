#include "models/serving/slowest_replica.h"

#include <cmath>

namespace sim {

std::vector<Request> requests_on(const Route& route, const Draw& draw) {
  std::vector<Request> requests;
  requests.reserve(divide_rounding_up(route.end - route.first, route.stride));
  int prompt = -1;
  int prefix = -1;
  for (int i = route.first; i < route.end; i += route.stride) {
    if (draw.prompt_of(i) != prompt) ++prefix;
    prompt = draw.prompt_of(i);
    requests.push_back({draw.prompt_length(i), draw.response_length(i), prefix});
  }
  return requests;
}

GenerationTime slowest_replica(const EngineModel& engine, const Sequences& sequences,
                               const PickedDraws& picked, int replicas, Replicas which) {
  const auto run_of = [&](const PickedDraw& pick, const Route& route) {
    return run_replica(requests_on(route, sequences.many_draws()[pick.draw]), engine);
  };
  GenerationTime mean;
  std::vector<Seconds> times;
  double preemptions = 0;
  for (const PickedDraw& pick : picked.draws) {
    ReplicaRun slowest;
    for (const Route& suspect : pick.suspects) {
      const ReplicaRun run = run_of(pick, suspect);
      if (run.time.total() > slowest.time.total()) slowest = run;
      if (which == Replicas::busiest) break;
    }
    mean.time.add(slowest.time, pick.share * pick.scale);
    times.push_back(pick.scale * slowest.time.total());
    preemptions += pick.share * static_cast<double>(slowest.preemptions);
  }
  if (which == Replicas::busiest) return mean;

  double variance = 0;
  for (std::size_t i = 0; i < times.size(); ++i)
    variance += picked.draws[i].share * std::pow((times[i] - mean.time.total()).count(), 2);
  if (times.size() > 1) mean.deviation = Seconds(picked.widening * std::sqrt(variance));

  // An ordinary replica of a middling draw stands for all but the slowest.
  if (preemptions > 0 && replicas > 1) {
    const PickedDraw& middling = picked.draws[picked.draws.size() / 2];
    const double each = sequences.all_alike()
                            ? preemptions
                            : static_cast<double>(run_of(middling, middling.ordinary).preemptions);
    preemptions += (replicas - 1) * each;
  }
  mean.preemptions = std::llround(preemptions);
  return mean;
}

}  // namespace sim
