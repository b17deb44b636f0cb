#include "scenarios/starter.h"

#include <map>

#include "scenarios/format/algorithms.h"
#include "scenarios/frameworks/framework.h"

namespace sim {
namespace {

constexpr std::string_view kTop = R"(# {0}: run it with `sim run FILE`. `sim list keys` explains every key.
version: 1
framework: {1}  # whose overheads and limits apply: {2}
# software: {{date: 2026-03}}  # or name its releases; the newest known by default

cluster:
  device: h100-80gb  # `sim list devices`
  nodes: 2
  devices_per_node: 8

algorithm: {0}  # writes the RPCs; `sim list algorithms`
models:  # a preset (`sim list models`), a Hub name, or {{config: path/to/config.json}}
)";

constexpr std::string_view kRolloutWorkload = R"(
workload:
  prompts: 512  # a step
  samples_per_prompt: {}
  minibatches: 4  # optimizer steps over the batch
  prompt_length: {{mean: 256, max: 1024}}
  response_length: {{mean: 1200, max: 4096}}  # the longest responses decide how long generation takes
)";

constexpr std::string_view kDatasetWorkload = R"(
workload:
  prompts: 256  # examples a step
  prompt_length: {mean: 256, max: 1024}
  response_length: {mean: 600, max: 2048}  # or observed lengths: {file: lengths.csv}
)";

constexpr std::string_view kTrainer = R"(
    mesh: all
    backend: fsdp  # or megatron, with tp, pp, cp and ep
    micro_tokens: 8192  # packed tokens in a micro-batch
    recompute: full)";

/// What follows each RPC's name in `placement`.
std::string_view entry_of(std::string_view rpc) {
  static const std::map<std::string_view, std::string_view> entries{
      {"generate", R"(
    mesh: all  # or some devices, such as 0-7
    backend: vllm
    tp: 2
    memory_fraction: 0.6  # the engine's share of a device
    offload: true  # gives that memory back during training)"},
      {"generate_baseline", " {like: generate}"},
      {"old_log_prob", " {like: train}  # the same layout, so it shares train's weights"},
      {"ref_log_prob", " {like: train}"},
      {"values", " {like: train_critic}"},
      {"train", kTrainer},
      {"train_critic", " {like: train}"}};
  return entries.at(rpc);
}

}  // namespace

std::string starter_scenario(const std::string& algorithm) {
  const Algorithm& chosen = find_algorithm(algorithm);
  std::map<std::string_view, std::string_view> models;
  std::string placement = "\nplacement:  # `sim search FILE` finds the best one\n";
  for (const std::vector<AlgorithmRpc>& stage : chosen.stages) {
    for (const AlgorithmRpc& rpc : stage) {
      // Rewards come from rules, and DAPO has no KL term.
      if (rpc.role == "reward" || (rpc.role == "ref" && chosen.name == "dapo")) continue;
      models[rpc.role] = rpc.role == "critic" ? "{preset: qwen2.5-7b, head: value}" : "qwen2.5-7b";
      placement += fmt::format("  {}:{}\n", rpc.name, entry_of(rpc.name));
    }
  }
  const bool generates = chosen.stages.front().front().type == "generate";
  const Framework* framework = generates ? kStarterFramework : kBareBackends;
  std::string text = fmt::format(kTop, chosen.name, framework->name, one_of(framework_names()));
  for (const auto& [role, model] : models) text += fmt::format("  {}: {}\n", role, model);
  if (chosen.name == "dapo")
    text += "rpcs:\n  generate: {rounds: 2}  # dynamic sampling generates again until the batch is full\n";
  text += generates ? fmt::format(kRolloutWorkload, models.contains("critic") ? 1 : 8)
                    : std::string(kDatasetWorkload);
  return text + placement;
}

}  // namespace sim
