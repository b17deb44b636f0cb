#include "sim/base/document/node.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <fmt/format.h>

namespace sim {

Node Node::text(std::string_view value) { return {.kind = Kind::text, .scalar = std::string(value)}; }
Node Node::integer(std::int64_t value) {
  return {.kind = Kind::integer, .scalar = std::to_string(value), .number = value};
}
Node Node::real(double value) {
  return {.kind = Kind::real, .scalar = fmt::to_string(value), .number = value};
}
Node Node::boolean(bool value) { return {.kind = Kind::boolean, .scalar = value ? "true" : "false"}; }
Node Node::list() { return {.kind = Kind::list}; }
Node Node::list(std::vector<Node> items) { return {.kind = Kind::list, .items = std::move(items)}; }
Node Node::map() { return {.kind = Kind::map}; }
Node Node::map(std::vector<Entry> entries) { return {.kind = Kind::map, .entries = std::move(entries)}; }

const Node* Node::find(std::string_view key) const {
  const auto found =
      std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) { return entry.key == key; });
  return found == entries.end() ? nullptr : &found->value;
}

Node* Node::find(std::string_view key) { return const_cast<Node*>(std::as_const(*this).find(key)); }

Node& Node::set(std::string_view key, Node value) {
  if (Node* existing = find(key)) return *existing = std::move(value);
  Position place = value.position;
  return entries.emplace_back(Entry{std::string(key), std::move(value), std::move(place)}).value;
}

void Node::erase(std::string_view key) {
  std::erase_if(entries, [&](const Entry& entry) { return entry.key == key; });
}

void set_at(Node& map, std::initializer_list<std::string_view> path, Node value) {
  Node* node = &map;
  for (const std::string_view key : path) {
    if (!node->is_map()) *node = Node::map();
    node = node->find(key) != nullptr ? node->find(key) : &node->set(key, Node());
  }
  *node = std::move(value);
}

std::string flow_text(const Node& node) {
  std::vector<std::string> parts;
  parts.reserve(node.items.size() + node.entries.size());
  for (const Node& item : node.items) parts.push_back(flow_text(item));
  for (const Entry& entry : node.entries)
    parts.push_back(fmt::format("{}: {}", entry.key, flow_text(entry.value)));
  if (node.is_list()) return fmt::format("[{}]", fmt::join(parts, ","));
  return node.is_map() ? fmt::format("{{{}}}", fmt::join(parts, ", ")) : node.scalar;
}

}  // namespace sim
