#include "models/pipeline.h"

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

Seconds pipeline_bubble(Seconds slowest, Seconds all_stages, int vpp, double micro_batches) {
  const Seconds interleaved = (all_stages - slowest) / vpp;
  // With fewer micro-batches than stages, the first one's whole journey is what takes the time.
  const Seconds first_journey = all_stages + (micro_batches - 1) * slowest / vpp - micro_batches * slowest;
  return std::max(interleaved, first_journey);
}

}  // namespace sim
