#include "models/pipeline.h"

#include <numeric>

namespace sim {

double most_in_flight(std::span<const double> saved, int stage, int pp, int micro_batches) {
  const auto vpp = std::ssize(saved);
  if (vpp == 1) return std::min(pp - stage, micro_batches) * saved[0];
  // Micro-batches pass through the virtual stages in groups: forward in rising order, backward in falling.
  const std::int64_t group = std::min(pp, micro_batches);
  const std::int64_t passes = vpp * micro_batches;
  const std::int64_t at_once = std::min(2 * (pp - stage - 1) + (vpp - 1) * pp + 1, passes);
  const auto left_in_group = [&](std::int64_t pass) { return group - pass % group; };
  double held = 0;
  std::int64_t forward = 0;
  while (forward < at_once) {
    const std::int64_t run = std::min(left_in_group(forward), at_once - forward);
    held += static_cast<double>(run) * saved[forward / group % vpp];
    forward += run;
  }
  // From here one pass goes as another comes, in a pattern that repeats after every virtual stage had a turn.
  double most = held;
  const std::int64_t end = std::min(passes, at_once + group * vpp);
  while (forward < end) {
    const std::int64_t backward = forward - at_once;
    const std::int64_t run = std::min({left_in_group(forward), left_in_group(backward), end - forward});
    held +=
        static_cast<double>(run) * (saved[forward / group % vpp] - saved[vpp - 1 - backward / group % vpp]);
    most = std::max(most, held);
    forward += run;
  }
  return most;
}

/// The longest of several paths through the schedule, each of which keeps one stage busy throughout.
Seconds pipeline_bubble(std::span<const Seconds> stages, int vpp, double micro_batches, bool trains) {
  constexpr double kForwardShare = 1.0 / 3;
  const Seconds all = std::accumulate(stages.begin(), stages.end(), Seconds());
  const Seconds slowest = *std::max_element(stages.begin(), stages.end());
  Seconds longest{};
  Seconds before{};
  auto later_stages = static_cast<double>(stages.size());
  for (const Seconds own : stages) {
    const Seconds after = all - before - own;
    // A training stage fills some of its wait for the first backward pass with warm-up, and of its wait for
    // the last with the backward passes that are still due.
    const auto wait_beside = [&](double share) {
      return std::max(Seconds(), after - later_stages * share * own);
    };
    --later_stages;
    Seconds waiting = after;
    if (trains)
      waiting = micro_batches * vpp >= later_stages + 2
                    ? wait_beside(kForwardShare) + wait_beside(1 - kForwardShare)
                    : Seconds();
    longest = std::max(longest, micro_batches * own + (before + waiting) / vpp);
    before += own;
  }
  // With few micro-batches, the first one's whole journey is what takes the time.
  const Seconds first_journey = all + (micro_batches - 1) * (trains ? stages.back() : slowest) / vpp;
  return std::max(longest, first_journey) - micro_batches * slowest;
}

}  // namespace sim
