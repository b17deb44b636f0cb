// The tree of a YAML or JSON document, read or to be written.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sim/base/document/diagnostics.h"

namespace sim {

struct Entry;

struct Node {
  /// A scalar that is read is always `text`: its key decides what it means.
  enum class Kind : std::uint8_t { null, text, integer, real, boolean, list, map };

  Kind kind = Kind::null;
  std::string scalar;  ///< A number has its spelling here too, for YAML, messages and the readers of keys.
  std::vector<Node> items;
  std::vector<Entry> entries;  ///< In file order.
  Position position;
  std::variant<std::monostate, std::int64_t, double> number;  ///< The value of an integer or a real.

  static Node text(std::string_view value);
  static Node integer(std::int64_t value);
  static Node real(double value);
  static Node boolean(bool value);
  static Node list();
  static Node list(std::vector<Node> items);
  static Node map();
  static Node map(std::vector<Entry> entries);

  bool is_null() const { return kind == Kind::null; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }
  bool is_scalar() const { return !is_null() && !is_list() && !is_map(); }

  /// Null if this is no map or lacks the key.
  const Node* find(std::string_view key) const;
  Node* find(std::string_view key);
  /// Replaces the key's value, or adds it at the end.
  Node& set(std::string_view key, Node value);
  void erase(std::string_view key);
};

struct Entry {
  std::string key;
  Node value;
  Position key_position;
};

/// Sets the value at `path` below `map`, and makes the maps on the way.
void set_at(Node& map, std::initializer_list<std::string_view> path, Node value);

/// One YAML document, with aliases and << merges expanded. Throws InvalidInput.
Node parse_yaml(const std::shared_ptr<const Source>& written);
std::string to_yaml(const Node& node);
/// On one line and without quotes, for people to read.
std::string flow_text(const Node& node);
std::string to_json(const Node& node);

}  // namespace sim
