#include "sim/study/differences.h"

#include <algorithm>

#include <fmt/format.h>

#include "sim/study/journal.h"

namespace sim {
namespace {

constexpr std::size_t kMostItemsShown = 32;

std::string name_of_preset(const Node& map) {
  const Node* name = map.find("preset") != nullptr ? map.find("preset") : map.find("name");
  return name != nullptr ? name->scalar : "";
}

std::string short_text(const Node& node) {
  if (node.items.size() > kMostItemsShown)
    return fmt::format("{} values ({})", node.items.size(), fingerprint(flow_text(node)).substr(0, 6));
  return node.is_map() && !name_of_preset(node).empty() ? name_of_preset(node) : flow_text(node);
}

void compare(const std::string& path, const std::vector<const Node*>& nodes, std::vector<Difference>& found) {
  const auto is_like_the_first = [&](const Node* node) {
    return node != nullptr && node->is_map() &&
           (path.empty() || name_of_preset(*node) == name_of_preset(*nodes.front()));
  };
  if (std::all_of(nodes.begin(), nodes.end(), is_like_the_first)) {
    std::vector<std::string> keys;
    for (const Node* node : nodes) {
      for (const Entry& entry : node->entries) {
        if (std::count(keys.begin(), keys.end(), entry.key) == 0) keys.push_back(entry.key);
      }
    }
    for (const std::string& key : keys) {
      std::vector<const Node*> children(nodes.size());
      std::transform(nodes.begin(), nodes.end(), children.begin(),
                     [&](const Node* node) { return node->find(key); });
      compare(path.empty() ? key : fmt::format("{}.{}", path, key), children, found);
    }
    return;
  }
  Difference difference{path};
  for (const Node* node : nodes)
    difference.values.push_back(node != nullptr ? std::optional(short_text(*node)) : std::nullopt);
  if (std::count(difference.values.begin(), difference.values.end(), difference.values.front()) <
      std::ssize(nodes))
    found.push_back(std::move(difference));
}

}  // namespace

std::vector<Difference> differences_among(std::span<const Node* const> scenarios) {
  std::vector<Difference> found;
  compare("", {scenarios.begin(), scenarios.end()}, found);
  return found;
}

}  // namespace sim
