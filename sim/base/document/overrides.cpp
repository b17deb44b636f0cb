#include "sim/base/document/overrides.h"

#include <algorithm>

#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::size_t kMostDigitsOfIndex = 6;
constexpr std::size_t kDeepestPath = 16;

/// Points every position at the value's place in the option, so that messages show the option whole.
void place_at(Node& node, const Position& position) {
  node.position = position;
  for (Node& item : node.items) place_at(item, position);
  for (Entry& entry : node.entries) {
    entry.key_position = position;
    place_at(entry.value, position);
  }
}

/// The first key of `path`. A name that is there already may itself hold dots.
std::string_view first_key(const Node& node, std::string_view path) {
  for (std::size_t end = path.size(); end != std::string_view::npos && end > 0;
       end = path.rfind('.', end - 1)) {
    if (node.find(path.substr(0, end)) != nullptr) return path.substr(0, end);
  }
  return path.substr(0, path.find('.'));
}

/// The map that a preset's name is short for, so that one of its figures can be set.
bool takes_preset(std::string_view walked) {
  return walked.ends_with(".device") ||
         (walked.starts_with("models.") && walked.find(".mla") == std::string_view::npos);
}

void assign(Node& map, std::string_view key, Node value) {
  // The two ways to size a micro-batch exclude each other, so setting one means dropping the other.
  if (key == "micro_batch" && !value.is_null()) map.erase("micro_tokens");
  if (key == "micro_tokens" && !value.is_null()) map.erase("micro_batch");
  if (value.is_null()) {
    map.erase(key);
  } else {
    map.set(key, std::move(value));
  }
}

}  // namespace

void apply_override(Node& scenario, const std::string& assignment) {
  const auto source =
      decode_source("--set", assignment, scenario.position.source ? scenario.position.source->folder : "");
  const std::size_t equals = source->text.find('=');
  const std::string_view path = trim(std::string_view(source->text).substr(0, equals));
  const std::vector<std::string_view> keys = split(path, '.');
  const Position start{source, 1, 1};
  if (equals == std::string::npos || std::count(keys.begin(), keys.end(), "") > 0 ||
      keys.size() > kDeepestPath || trim(std::string_view(source->text).substr(equals + 1)).empty()) {
    throw InvalidInput(start, "",
                       "expected path.to.key=value, such as cluster.nodes=4; the value null removes a key");
  }
  Node value = parse_yaml(decode_source(fmt::format("--set {}", path), source->text.substr(equals + 1)));
  place_at(value, {source, 1, static_cast<int>(equals) + 2});

  Node* node = &scenario;
  for (std::string_view rest = path;;) {
    const std::string_view walked = path.substr(0, std::max<std::size_t>(path.size() - rest.size(), 1) - 1);
    const auto refuse = [&](std::string message) {
      return InvalidInput(start, std::string(walked), std::move(message));
    };
    if (node->is_scalar() && !takes_preset(walked))
      throw refuse("this is a single value, with no keys; set it whole");
    if (node->is_scalar())
      *node = {.kind = Node::Kind::map,
               .entries = {{"preset", *node, node->position}},
               .position = node->position};
    if (node->is_null()) *node = {.kind = Node::Kind::map, .position = start};

    const std::string_view key = first_key(*node, rest);
    Node* next = node->find(key);
    if (node->is_list()) {
      const std::size_t index = all_digits(key) && key.size() <= kMostDigitsOfIndex
                                    ? std::stoul(std::string(key))
                                    : node->items.size();
      if (index >= node->items.size())
        throw refuse(
            fmt::format("this is a list of {}; pick an item by its number, from 0", node->items.size()));
      next = &node->items[index];
    }
    if (next == nullptr && value.is_null())
      throw InvalidInput(start, std::string(path), "there is no such key to remove");
    if (key.size() == rest.size()) {
      if (node->is_list()) {
        *next = std::move(value);
      } else {
        assign(*node, key, std::move(value));
      }
      return;
    }
    node = next != nullptr ? next : &node->set(key, {.position = start});
    rest.remove_prefix(key.size() + 1);
  }
}

}  // namespace sim
