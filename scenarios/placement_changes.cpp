#include "scenarios/placement_changes.h"

#include "scenarios/format/placement.h"
#include "sim/base/document/overrides.h"

namespace sim {
namespace {

std::string assignment_of(const Rpc& rpc, const Entry& key) {
  return fmt::format("placement.{}.{}={}", rpc.name, key.key, flow_text(key.value));
}

int depth_of_likes(const Node& placement, const std::string& name) {
  const Node* entry = placement.find(name);
  const Node* like = entry == nullptr ? nullptr : entry->find("like");
  return like == nullptr ? 0 : 1 + depth_of_likes(placement, like->scalar);
}

/// An assignment for the first key in which the entry of `rpc` differs from `wanted`. The keys whose defaults
/// follow from others come after those, so they are set only if they must be.
std::optional<std::string> next_assignment(const Node& document, const Rpc& rpc, const Execution& wanted,
                                           MeshParser& meshes) {
  Diagnostics unheard;
  const Field entry = Field(document, unheard).at({"placement", rpc.name});
  const Node merged = with_inherited_keys(entry, document.find("placement"), rpc.type);
  const Node written = write_execution(read_execution(entry.with(merged), rpc.type, &meshes), rpc);
  for (const Entry& key : write_execution(wanted, rpc).entries) {
    const Node* now = written.find(key.key);
    if (now == nullptr || flow_text(*now) != flow_text(key.value)) return assignment_of(rpc, key);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> assignments_for(const ScenarioFile& file, std::span<const Execution> wanted) {
  const std::vector<Rpc>& rpcs = file.scenario.rpcs;
  Node document = file.document;
  std::vector<std::pair<int, std::size_t>> order;
  for (std::size_t rpc = 0; rpc < rpcs.size(); ++rpc) {
    if (rpcs[rpc].type != RpcType::host)
      order.emplace_back(depth_of_likes(*document.find("placement"), rpcs[rpc].name), rpc);
  }
  std::sort(order.begin(), order.end());
  MeshParser meshes(file.scenario.cluster);
  std::vector<std::string> assignments;
  for (const auto& [depth, rpc] : order) {
    for (std::size_t keys = 0; keys < placement_keys().size(); ++keys) {
      const std::optional<std::string> assignment = next_assignment(document, rpcs[rpc], wanted[rpc], meshes);
      if (!assignment) break;
      apply_override(document, *assignment);
      assignments.push_back(*assignment);
    }
  }
  return assignments;
}

bool restates_a_setting(const ScenarioFile& file, const std::string& assignment) {
  for (const Rpc& rpc : file.scenario.rpcs) {
    if (!rpc.placement || !assignment.starts_with("placement." + rpc.name)) continue;
    for (const Entry& key : write_execution(*rpc.placement, rpc).entries) {
      if (assignment_of(rpc, key) == assignment) return true;
    }
  }
  return false;
}

}  // namespace sim
