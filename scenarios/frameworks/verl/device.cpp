// verl names no device, but divides by its peak rate for the MFU: see utils/flops_counter.py.
#include "scenarios/frameworks/verl/device.h"

#include "scenarios/frameworks/common/logged_device.h"
#include "scenarios/frameworks/verl/engines.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// These are the presets that verl has a peak rate for, at about that rate. On any other its MFU is 0.
constexpr auto kRatedDevices =
    std::to_array<std::string_view>({"h100-80gb", "h800", "h200", "a100-80gb", "a100-40gb", "a800", "h20",
                                     "l20", "l40s", "b200", "gb200", "mi300x", "mi355x"});

/// Gives the FLOPs that verl counts for training on a token, in a model with plain attention:
///   6 x (layers x (attention + MLP) + 2 x vocab x hidden) + c x length x heads x head_dim x layers
double counted_flops(const ModelShape& shape, double length, const Release& release) {
  const double attention = 2.0 * shape.hidden * shape.head_dim * (shape.heads + shape.kv_heads);
  const double mlp =
      3.0 * shape.hidden * (shape.experts > 0 ? 1.0 * shape.top_k * shape.expert_ffn : shape.ffn);
  const double per_pair = release < Release{0, 7, 1} ? 12 : 6;
  return 6 * (shape.layers * (attention + mlp) + 2.0 * shape.vocab * shape.hidden) +
         per_pair * length * shape.heads * shape.head_dim * shape.layers;
}

/// peak = FLOPs / (seconds x devices x MFU), of the median step.
std::optional<FlopRate> implied_peak(Job& job) {
  if (job.actor.mla || !job.actor.mixers.empty() || job.trainer != Trainer::synchronous) return std::nullopt;
  const double sequences = 1.0 * job.prompts * job.settings.count(rollout_key("n"), 1) *
                           job.settings.count(actor_key("ppo_epochs"), 1);
  std::vector<double> peaks;
  for (const LoggedUpdate& update : read_updates(*job.input.source)) {
    peaks.push_back(sequences * update.mean_length *
                    counted_flops(job.actor, update.mean_length, job.release) /
                    (update.seconds * job.trainers * update.mfu));
  }
  if (peaks.empty()) return std::nullopt;
  std::ranges::sort(peaks);
  return FlopRate{peaks[peaks.size() / 2]};
}

}  // namespace

void add_device(Job& job) {
  if (job.input.is_a_log)
    add_logged_device(job.input.source->text, job.draft, {implied_peak(job), kRatedDevices});
}

}  // namespace sim::verl
