#include "scenarios/frameworks/prime_rl/config.h"

#include <algorithm>

namespace sim::prime_rl {
namespace {

using Renaming = std::pair<const char*, const char*>;

constexpr auto kRenamedAfterTheLastTag = std::to_array<Renaming>({
    {"inference.parallel.tp", "inference.vllm.tensor_parallel_size"},
    {"inference.parallel.dp", "inference.vllm.data_parallel_size"},
    {"inference.model.name", "inference.vllm.model"},
    {"inference.model", "inference.vllm"},
    {"inference.vllm_extra", "inference.vllm"},
    {"inference.gpu_memory_utilization", "inference.vllm.gpu_memory_utilization"},
    {"inference.enable_prefix_caching", "inference.vllm.enable_prefix_caching"},
    {"inference.enable_expert_parallel", "inference.vllm.enable_expert_parallel"},
    {"inference.quantization", "inference.vllm.quantization"},
    {"inference.enable_return_routed_experts", "inference.vllm.enable_return_routed_experts"},
    {"inference.enable_lora", "inference.vllm.enable_lora"},
    {"orchestrator.max_inflight_episodes", "orchestrator.concurrency.max_inflight"},
    {"wandb", "monitors.wandb"},
    {"clean_output_dir", "clean"},
});

constexpr auto kRenamedIn08 = std::to_array<Renaming>({
    {"orchestrator.train.env", "orchestrator.train.source"},
    {"orchestrator.max_inflight_rollouts", "orchestrator.concurrency.max_inflight"},
    {"orchestrator.rollouts_per_example", "orchestrator.group_size"},
    {"orchestrator.train.sampling.max_tokens", "orchestrator.train.sampling.max_completion_tokens"},
});

}  // namespace

void Config::merge(const Node& tree, const std::string& key) {
  const auto below = [&](const std::string& name) { return key.empty() ? name : key + '.' + name; };
  if (tree.is_map()) {
    if (tree.entries.empty() && !key.empty()) put(key, "true", tree.position);
    for (const Entry& entry : tree.entries) merge(entry.value, below(entry.key));
  } else if (!tree.items.empty() && tree.items.front().is_map()) {
    erase_below(key);
    for (std::size_t index = 0; index < tree.items.size(); ++index)
      merge(tree.items[index], below(std::to_string(index)));
  } else {
    put(key, tree.is_null() ? "None" : (tree.is_list() ? flow_text(tree) : tree.scalar), tree.position);
  }
}

void Config::put(const std::string& key, std::string value, const Position& position) {
  // A key turns on the tables above it, and a bare flag leaves its table's keys as they are.
  for (std::size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1))
    values_.erase(key.substr(0, dot));
  if (value != "true") erase_below(key);
  values_[key] = {std::move(value), position};
}

bool Config::has(const std::string& key) const {
  const auto below = values_.lower_bound(key + '.');
  return values_.contains(key) || (below != values_.end() && below->first.starts_with(key + '.'));
}

void Config::erase_below(const std::string& key) {
  values_.erase(values_.lower_bound(key + '.'), values_.lower_bound(key + static_cast<char>('.' + 1)));
}

bool Config::rename(const std::string& from, const std::string& to) {
  std::map<std::string, Value> moved;
  for (const auto& [key, value] : values_) {
    if (key == from || key.starts_with(from + '.')) moved.emplace(to + key.substr(from.size()), value);
  }
  values_.erase(from);
  erase_below(from);
  values_.insert(moved.begin(), moved.end());
  return !moved.empty();
}

std::optional<Release> Config::adopt_older_keys() {
  // Beside a key of the newest config, an older one is a mistake that prime-rl reports.
  if (has("inference.vllm") || has("orchestrator.concurrency") || has("monitors")) return std::nullopt;
  for (const std::string key : {"orchestrator.env", "orchestrator.sampling", "max_async_level"}) {
    if (has(key))
      throw InvalidInput(values_.lower_bound(key)->second.position, key,
                         "this is a key of prime-rl before 0.6, whose configs are not imported");
  }
  std::optional<Release> release;
  if (has("orchestrator.oversampling_factor")) release = {0, 8, 0};
  for (const auto& [from, to] : kRenamedAfterTheLastTag) {
    if (rename(from, to)) release = {0, 8, 0};
  }
  for (const auto& [from, to] : kRenamedIn08) {
    if (rename(from, to)) release = {0, 7, 0};
  }
  if (const std::string key = "trainer.model.fp8"; values_.contains(key)) {
    release = {0, 7, 0};
    rename(key, "trainer.model.quantization");
  }
  return release;
}

void Config::add_to(Settings& settings) const {
  for (const auto& [key, value] : values_) settings.set(key, value.text, value.position);
}

bool is_none(const Settings& settings, const std::string& key) {
  return !settings.has(key) && std::ranges::count(settings.keys(), key) > 0;
}

bool is_enabled(Settings& settings, const std::string& key, bool usually) {
  return !is_none(settings, key) && settings.flag(key, usually || settings.has(key));
}

}  // namespace sim::prime_rl
