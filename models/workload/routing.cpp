#include "models/workload/routing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace sim {
namespace {

/// A replica's time is part steps and part work. Which counts more, and whether requests queue, depends on
/// the engine, so each mix names a suspect.
struct Mix {
  bool queued = false;
  double share_of_work = 0;
};
constexpr std::array<Mix, PickedDraw::kMostSuspects> kMixes{
    {{false, 0.25}, {true, 0.25}, {false, 0.8}, {true, 0.02}}};

/// What a replica has to do, in units that serve only to compare it with others.
struct Burden {
  double steps = 0;         ///< If all its requests run at once.
  double queued_steps = 0;  ///< If they run in a few waves, so that a long one may start late.
  double work = 0;

  double under(const Mix& mix, const Burden& mean) const {
    const double length = mix.queued ? queued_steps / mean.queued_steps : steps / mean.steps;
    return (1 - mix.share_of_work) * length + mix.share_of_work * work / mean.work;
  }
};

///   queued_steps = the most, over requests, of response + waves x the responses before it / requests
///   work = the sum of length^2 - prompt^2 for reading the cache, and of a constant x length for the rest
Burden burden_of(const Draw& draw, const Route& route) {
  constexpr double kWaves = 3;
  constexpr double kWorkOfAToken = 2000;
  const double wait_per_token = kWaves * route.stride / (route.end - route.first);
  // Even empty responses take a step.
  Burden burden{.steps = 1, .queued_steps = 1};
  double start = 0;
  for (int i = route.first; i < route.end; i += route.stride) {
    const double prompt = draw.prompt_length(i);
    const double response = draw.response_length(i);
    burden.steps = std::max(burden.steps, response);
    burden.queued_steps = std::max(burden.queued_steps, start + response);
    burden.work += response * (2 * prompt + response) + kWorkOfAToken * (prompt + response);
    start += wait_per_token * response;
  }
  return burden;
}

/// A draw whose `scale` is still to be found.
struct JudgedDraw {
  double slowness = 0;
  PickedDraw pick;
};

JudgedDraw judge(int draw, std::span<const Burden> burdens, const Burden& mean,
                 std::span<const Route> routes) {
  JudgedDraw judged{.pick = {.draw = draw}};
  auto& suspects = judged.pick.suspects;
  for (const Mix& mix : kMixes) {
    std::pair worst(0.0, 0);
    for (int replica = 0; replica < std::ssize(burdens); ++replica)
      worst = std::max(worst, {burdens[replica].under(mix, mean), replica});
    judged.slowness += worst.first;
    const Route& route = routes[worst.second];
    if (std::none_of(suspects.begin(), suspects.end(),
                     [&](const Route& r) { return r.first == route.first; }))
      suspects.push_back(route);
  }
  std::vector<int> replicas(burdens.size());
  std::iota(replicas.begin(), replicas.end(), 0);
  const auto median = replicas.begin() + (std::ssize(replicas) - 1) / 2;
  std::nth_element(replicas.begin(), median, replicas.end(), [&](int a, int b) {
    return std::pair(burdens[a].work, a) < std::pair(burdens[b].work, b);
  });
  judged.pick.ordinary = routes[*median];
  return judged;
}

/// Gives all draws, the quickest first.
std::vector<JudgedDraw> judge_all(std::span<const Draw> draws, std::span<const Route> routes) {
  std::vector<Burden> burdens;
  Burden mean;
  const double share = 1 / static_cast<double>(draws.size() * routes.size());
  for (const Draw& draw : draws) {
    for (const Route& route : routes) {
      const Burden& burden = burdens.emplace_back(burden_of(draw, route));
      mean = {mean.steps + share * burden.steps, mean.queued_steps + share * burden.queued_steps,
              mean.work + share * burden.work};
    }
  }
  std::vector<JudgedDraw> judged;
  judged.reserve(draws.size());
  for (int draw = 0; draw < std::ssize(draws); ++draw)
    judged.push_back(
        judge(draw, std::span(burdens).subspan(draw * routes.size(), routes.size()), mean, routes));
  std::stable_sort(judged.begin(), judged.end(),
                   [](const JudgedDraw& a, const JudgedDraw& b) { return a.slowness < b.slowness; });
  return judged;
}

double mean_slowness(std::span<const JudgedDraw> draws) {
  double sum = 0;
  for (const JudgedDraw& draw : draws) sum += draw.slowness;
  return sum / static_cast<double>(draws.size());
}

}  // namespace

/// A batch is submitted at once, before any request has finished, so the least loaded replica is always the
/// next in turn.
Route route_of(int replica, int replicas, int sequences, Routing routing) {
  if (routing != Routing::split) return {replica, sequences, replicas};
  const auto start_of_run = [&](std::int64_t run) {
    return static_cast<int>(divide_rounding_up(run * sequences, replicas));
  };
  return {start_of_run(replica), start_of_run(replica + 1)};
}

/// The draws are ranked by how slow they look and cut into bands. Each band is stood for by the draw nearest
/// to its mean.
PickedDraws pick_draws(const Sequences& sequences, int replicas, Routing routing) {
  replicas = std::min(replicas, sequences.size());
  const auto route = [&](int replica) { return route_of(replica, replicas, sequences.size(), routing); };
  // Where all requests are alike, the first replica has the most and stands for the rest.
  if (sequences.all_alike()) return {{PickedDraw{.suspects = {route(0)}, .ordinary = route(0)}}};
  std::vector<Route> routes(replicas);
  for (int replica = 0; replica < replicas; ++replica) routes[replica] = route(replica);
  const std::vector<JudgedDraw> judged = judge_all(sequences.many_draws(), routes);

  // An estimate simulates about so many requests, unless two draws take more.
  constexpr std::size_t kRequests = 4096;
  constexpr std::size_t kMostBands = 32;
  const std::size_t requests_of_a_draw = sequences.size() / replicas * std::min(replicas, 2);
  const std::size_t bands =
      std::clamp<std::size_t>(kRequests / requests_of_a_draw, 2, std::min(kMostBands, judged.size()));
  const double overall = mean_slowness(judged);
  PickedDraws picked;
  double between_bands = 0;
  for (std::size_t index = 0; index < bands; ++index) {
    const std::size_t first = judged.size() * index / bands;
    const auto band = std::span(judged).subspan(first, judged.size() * (index + 1) / bands - first);
    const double mean = mean_slowness(band);
    // Of two draws both are equally near, and rounding must not always favour one side.
    const JudgedDraw& nearest =
        band.size() == 2 ? band[index % 2]
                         : *std::min_element(band.begin(), band.end(), [&](const auto& a, const auto& b) {
                             return std::abs(a.slowness - mean) < std::abs(b.slowness - mean);
                           });
    PickedDraw& pick = picked.draws.emplace_back(nearest.pick);
    pick.share = static_cast<double>(band.size()) / static_cast<double>(judged.size());
    pick.scale = mean / nearest.slowness;
    between_bands += pick.share * (mean - overall) * (mean - overall);
  }
  double variance = 0;
  for (const JudgedDraw& draw : judged)
    variance +=
        (draw.slowness - overall) * (draw.slowness - overall) / static_cast<double>(judged.size() - 1);
  if (between_bands > 0) picked.widening = std::sqrt(variance / between_bands);
  return picked;
}

}  // namespace sim
