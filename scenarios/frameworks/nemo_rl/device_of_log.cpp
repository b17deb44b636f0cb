// What a log tells of the device, which NeMo RL never names.
#include "scenarios/frameworks/common/log.h"
#include "scenarios/frameworks/common/logged_device.h"
#include "scenarios/frameworks/nemo_rl/job.h"

namespace sim::nemo_rl {
namespace {

/// These are the devices of THEORETICAL_TFLOPS in utils/flops_tracker.py. The usual come first.
constexpr auto kDevicesWithAPeak =
    std::to_array<std::string_view>({"h100-80gb", "a100-80gb", "h200", "b200", "gb200", "b300", "gb300"});

/// Gives the number that follows the first `opening` from `words` on, or 0.
double first_figure(std::string_view log, std::string_view words, char opening) {
  const std::size_t found = log.find(opening, log.find(words));
  Figures figures;
  if (found != std::string_view::npos) figures.add("", trim(log.substr(found + 1, 32)));
  return figures.find("").value_or(0);
}

}  // namespace

void add_device_of_log(const Job& job) {
  const std::string_view log = job.s.source().text;
  std::vector<std::string_view> presets(kDevicesWithAPeak.begin(), kDevicesWithAPeak.end());
  // vLLM's cache lies within its share of the memory.
  const double cache = first_figure(log, "Available KV cache memory:", ':');
  const double share = job.s.number(generation_key("vllm_cfg.gpu_memory_utilization"), 1);
  std::erase_if(presets, [&](std::string_view name) {
    return find_device_preset(name).device.memory.real() * share < cache * (1 << 30);
  });
  if (!presets.empty() && presets.front() != kDevicesWithAPeak.front())
    job.draft.set_device(
        std::string(presets.front()),
        fmt::format("the smallest that holds the log's cache of {} GiB in {} of its memory", cache, share));
  ImpliedPeak peak{.presets = presets};
  const double teraflops = first_figure(log, "Training FLOPS:", '(');
  const double percent = first_figure(log, "Floating Point Utilization:", ':');
  if (teraflops > 0 && percent > 0) peak.rate = FlopRate{teraflops * 1e12 * 100 / percent};
  add_logged_device(log, job.draft, peak);
}

}  // namespace sim::nemo_rl
