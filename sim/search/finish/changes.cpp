#include "sim/search/finish/changes.h"

#include "scenarios/copies.h"
#include "scenarios/format/placement.h"

namespace sim::search {
namespace {

constexpr auto kLayoutKeys = std::to_array<std::string_view>(
    {"mesh", "backend", "tp", "pp", "cp", "dp", "vpp", "ep", "etp", "stage_layers", "zero", "shard_size",
     "cp_mode", "sequence_parallel", "attention_dp", "attention_tp"});
constexpr std::string_view kMicroBatch = "micro_batch";

/// Gives the key that stands for this one, which changes only with it.
std::string_view leading_key(std::string_view key, const Execution& from, const Execution& to) {
  if (std::ranges::count(kLayoutKeys, key) > 0 || from.backend != to.backend || from.cost || to.cost)
    return from.mesh == to.mesh ? Change::kLayout : Change::kDevices;
  if (key == "max_batched_tokens" && from.max_sequences != to.max_sequences) return "max_sequences";
  if (key == "fsdp_version" && from.cpu_optimizer != to.cpu_optimizer) return "cpu_optimizer";
  if (key.starts_with("micro_")) return to.micro_tokens > 0 ? "micro_tokens" : kMicroBatch;
  return key;
}

/// Lists the keys whose values differ.
std::vector<std::string_view> changed_keys(const Execution& from, const Execution& to, const Rpc& rpc) {
  if (from == to) return {};
  const Node before = write_execution(from, rpc);
  const Node after = write_execution(to, rpc);
  std::vector<std::string_view> keys;
  for (const KeyInfo& key : placement_keys()) {
    const Node* a = before.find(key.name);
    const Node* b = after.find(key.name);
    if (a == nullptr || b == nullptr ? a != b : flow_text(*a) != flow_text(*b)) keys.push_back(key.name);
  }
  return keys;
}

Execution undone(std::string_view change, const Execution& from, const Execution& to, const Rpc& rpc) {
  const bool is_of_the_layout = change == Change::kLayout || change == Change::kDevices;
  // A layout's keys depend on each other, so the settings go over to the old layout.
  Execution e = is_of_the_layout ? from : to;
  for (const std::string_view key : changed_keys(from, to, rpc)) {
    if ((leading_key(key, from, to) == change) != is_of_the_layout)
      e = with_setting_of(is_of_the_layout ? to : from, key, e, rpc.type);
  }
  return e;
}

/// Whether two RPCs that both make a change must make it together.
bool are_one_change(std::string_view change, int a, int b, const Scenario& scenario, const Placement& from,
                    const Placement& to) {
  if (change == Change::kDevices) return true;
  const Rpc& rpc = scenario.rpcs[a];
  const auto has_one_copy = [&](const Placement& placement) {
    return rpc.model == scenario.rpcs[b].model &&
           share_a_copy(placement[a], placement[b], scenario.shape_of(rpc));
  };
  if (change == Change::kLayout && has_one_copy(from)) return true;
  if ((change == Change::kLayout || change == "offload" || change == "cpu_optimizer") && has_one_copy(to))
    return true;
  const SharedSettings shared = settings_shared_by(scenario, rpc, scenario.rpcs[b]);
  return !shared.empty() && !first_difference(shared, to[a], to[b]) &&
         first_difference(shared, undone(change, from[a], to[a], rpc), to[b]);
}

}  // namespace

std::vector<Change> changes_between(const Scenario& scenario, const Placement& from, const Placement& to) {
  std::vector<Change> changes;
  for (int rpc = 0; rpc < std::ssize(to); ++rpc) {
    for (const std::string_view key : changed_keys(from[rpc], to[rpc], scenario.rpcs[rpc])) {
      Change joined{std::string(leading_key(key, from[rpc], to[rpc])), {rpc}};
      const auto is_joined = [&](const Change& known) {
        return known.key == joined.key && std::ranges::any_of(known.rpcs, [&](int other) {
                 return other == rpc || are_one_change(known.key, other, rpc, scenario, from, to);
               });
      };
      std::erase_if(changes, [&](const Change& known) {
        if (!is_joined(known)) return false;
        std::vector<int> both;
        std::ranges::set_union(known.rpcs, joined.rpcs, std::back_inserter(both));
        joined.rpcs = std::move(both);
        return true;
      });
      changes.push_back(std::move(joined));
    }
  }
  return changes;
}

Placement without_change(const Change& change, const Scenario& scenario, const Placement& from,
                         Placement to) {
  for (const int rpc : change.rpcs) to[rpc] = undone(change.key, from[rpc], to[rpc], scenario.rpcs[rpc]);
  return to;
}

std::string value_text(const Change& change, const Execution& execution, const Rpc& rpc) {
  if (change.key == Change::kLayout || change.key == Change::kDevices) {
    std::string text = layout_text(execution);
    if (rpc.type != RpcType::generate &&
        execution.zero != default_execution(rpc.type, execution.backend).zero)
      text += fmt::format(" zero{}", execution.zero);
    return change.key == Change::kLayout ? text : fmt::format("{} {}", execution.mesh.to_string(), text);
  }
  if (change.key.starts_with("micro_") && (change.key == kMicroBatch) != (execution.micro_tokens == 0))
    return execution.micro_tokens == 0 ? fmt::format("micro_batch {}", execution.micro_batch)
                                       : fmt::format("micro_tokens {}", execution.micro_tokens);
  const Node written = write_execution(execution, rpc);
  const Node* value = written.find(change.key);
  return value != nullptr ? flow_text(*value) : "the default";
}

Placement own_placement(const Scenario& scenario) {
  const Copies copies(scenario);
  Placement placement;
  for (const Rpc& rpc : scenario.rpcs) {
    const int copy = copies.copy_of(static_cast<int>(placement.size()));
    placement.push_back(rpc.placement.value_or(Execution()));
    if (copy >= 0 && rpc.candidates.empty()) placement.back().offload = copies[copy].offload;
  }
  return placement;
}

}  // namespace sim::search
