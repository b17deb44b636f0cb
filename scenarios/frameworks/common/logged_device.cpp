#include "scenarios/frameworks/common/logged_device.h"

#include <charconv>
#include <set>

namespace sim {
namespace {

constexpr double kGibibyte = 1 << 30;

/// Gives the preset for a name such as "A100-SXM4-80GB", "H100 80GB HBM3" or "GeForce RTX 4090", or nothing.
std::string preset_of_product(std::string_view product) {
  std::string name = lower_case(product.substr(0, product.find_first_of("\n,")));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  if (name.starts_with("geforce-")) name.erase(0, name.find('-') + 1);
  name += '-';
  std::string best;
  for (const DevicePreset& preset : device_presets()) {
    const std::string& ours = preset.device.preset;
    const std::size_t size = ours.ends_with("gb") ? ours.rfind('-') : std::string::npos;
    const bool has_size = size == std::string::npos || name.find(ours.substr(size)) != std::string::npos;
    if (name.starts_with(ours.substr(0, size) + '-') && has_size && ours.size() > best.size()) best = ours;
  }
  return best;
}

std::set<std::string> presets_named_in(std::string_view log) {
  constexpr std::size_t kLongestProduct = 24;
  std::set<std::string> names;
  for (const std::string_view maker : {"NVIDIA ", "NVIDIA_", "Instinct ", "Instinct_"}) {
    for (std::size_t at = log.find(maker); at != std::string_view::npos; at = log.find(maker, at + 1))
      names.insert(preset_of_product(log.substr(at + maker.size(), kLongestProduct)));
  }
  names.erase("");
  return names;
}

/// Gives a device's memory in GiB, as verl, slime, vLLM or PyTorch's error prints it.
std::optional<double> memory_in(std::string_view log) {
  for (const std::string_view label :
       {"memory used/total (GB): ", "'total_GB': ", "total_gpu_memory (", "total capacity of "}) {
    const std::size_t at = log.find(label);
    if (at == std::string_view::npos) continue;
    std::string_view figure = log.substr(at + label.size(), 16);
    if (label.find('/') != std::string_view::npos) figure.remove_prefix(figure.find('/') + 1);
    double memory = 0;
    std::from_chars(figure.data(), figure.data() + figure.size(), memory);
    if (memory > 0) return memory;
  }
  return std::nullopt;
}

/// Drivers move the memory that a device reports by a little.
bool has_memory(const Device& device, std::optional<double> memory) {
  constexpr double kTolerance = 0.015;
  return !memory || std::abs(device.memory.real() / kGibibyte / *memory - 1) < kTolerance;
}

/// Keeps the devices with the nearest peak rate. A timer covers more than its MFU does, so the implied rate
/// may fall short.
void keep_nearest(std::vector<const Device*>& devices, FlopRate implied) {
  constexpr double kMostError = 0.35;
  const auto error = [&](const Device* device) {
    return std::abs(std::log(implied.per_second / device->bf16_flops.per_second));
  };
  double least = kMostError;
  for (const Device* device : devices) least = std::min(least, error(device));
  std::erase_if(devices, [&](const Device* device) { return !(error(device) <= least); });
}

}  // namespace

void add_logged_device(std::string_view log, Draft& draft, const ImpliedPeak& peak) {
  const std::optional<double> memory = memory_in(log);
  const std::set<std::string> named = presets_named_in(log);
  if (named.size() == 1 && has_memory(find_device_preset(*named.begin()).device, memory))
    return draft.set_device(*named.begin());

  std::vector<const Device*> devices;
  std::vector<std::string> signs;
  if (memory) signs.push_back(fmt::format("{:.2f} GiB of memory", *memory));
  for (const std::string_view name : peak.rate ? peak.presets : std::span<const std::string_view>()) {
    if (const Device& device = find_device_preset(name).device; has_memory(device, memory))
      devices.push_back(&device);
  }
  if (peak.rate) keep_nearest(devices, *peak.rate);
  if (!devices.empty()) {
    signs.push_back(
        fmt::format("an MFU that implies a peak of {:.0f} TFLOP/s", peak.rate->per_second / 1e12));
  } else if (memory) {
    for (const DevicePreset& preset : device_presets()) {
      if (has_memory(preset.device, memory)) devices.push_back(&preset.device);
    }
    // Of devices with one size of memory, the fastest is the usual one for this work.
    std::ranges::stable_sort(devices, std::greater(), &Device::bf16_flops);
  }
  if (devices.empty()) return;
  std::vector<std::string> others;
  for (const Device* device : std::span(devices).subspan(1)) others.push_back(device->preset);
  draft.set_device(devices.front()->preset,
                   fmt::format("since the log shows {}{}", fmt::join(signs, " and "),
                               others.empty() ? "" : "; it may also be " + one_of(others)));
}

}  // namespace sim
