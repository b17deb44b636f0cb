#include "models/workload/episode_source.h"

#include <algorithm>

#include <boost/random/bernoulli_distribution.hpp>

namespace sim {
namespace {

constexpr int kDrawnAtOnce = 1 << 14;
/// A call's time is drawn as a length, in so many parts of its timeout.
constexpr int kPartsOfATimeout = 1 << 20;
/// It is assumed that turns and tools' results are spread as prompts are, and latencies as responses.
constexpr LengthGroups kAnyCount{kDrawnAtOnce, 1, 0, kPromptSpreads};
constexpr LengthGroups kAnyLatency{kDrawnAtOnce, 1, 0, kResponseSpreads};

Lengths in_parts_of_the_timeout(const Latency& latency) {
  if (latency.mean == latency.max) return Lengths::fixed(kPartsOfATimeout);
  return {.mean = std::max(1.0, kPartsOfATimeout * (Seconds(latency.mean) / latency.max)),
          .max = kPartsOfATimeout};
}

}  // namespace

LengthSupply::LengthSupply(const Lengths& lengths, const LengthGroups& groups, std::uint64_t seed)
    : fixed_(lengths.max),
      groups_(groups),
      points_(lengths.is_fixed() ? LengthPoints() : points_of(lengths, groups.usual, groups.count())),
      random_(seed) {}

int LengthSupply::next() {
  if (points_.empty()) return fixed_;
  if (left_.empty()) {
    const int steps = std::clamp(kDrawnAtOnce / groups_.count(), 1, 256);
    for (const std::vector<int>& step : draw_lengths(points_, groups_, steps, random_))
      left_.insert(left_.end(), step.begin(), step.end());
  }
  const int length = left_.back();
  left_.pop_back();
  return length;
}

EpisodeSource::EpisodeSource(const Workload& workload, std::uint64_t seed)
    : filtered_(workload.filtered),
      longest_call_(workload.tool_time.max),
      random_(seed),
      prompts_(*workload.prompt_length, LengthGroups::of_prompts(workload), random_()),
      responses_(*workload.response_length, LengthGroups::of_responses(workload), random_()),
      turns_(workload.turns, kAnyCount, random_()),
      tool_lengths_(workload.tool_length, kAnyCount, random_()),
      tool_times_(in_parts_of_the_timeout(workload.tool_time), kAnyLatency, random_()) {}

bool EpisodeSource::next_is_filtered() { return boost::random::bernoulli_distribution<>(filtered_)(random_); }

Duration EpisodeSource::next_tool_time() {
  const int parts = tool_times_.next();
  return parts == kPartsOfATimeout ? longest_call_
                                   : to_duration(Seconds(longest_call_) * parts / kPartsOfATimeout);
}

}  // namespace sim
