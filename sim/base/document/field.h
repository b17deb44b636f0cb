#pragma once

#include <functional>
#include <optional>
#include <span>

#include "sim/base/document/node.h"
#include "sim/base/text.h"

namespace sim {

/// A node that is being read, with its path and the place to report what is wrong with it.
class Field {
 public:
  Field(const Node& root, Diagnostics& diagnostics)
      : node_(&root), diagnostics_(&diagnostics), key_position_(root.position) {}

  const Node& node() const { return *node_; }
  const std::string& path() const { return path_; }
  const std::string& key() const { return key_; }
  const Position& position() const;

  bool has(std::string_view key) const { return node_->find(key) != nullptr; }
  std::optional<Field> find(std::string_view key) const;
  /// The field at `keys` below this one. If it is not written, it is null and has the place of the nearest
  /// above.
  Field at(std::initializer_list<std::string_view> keys) const;
  /// Another node, read as if it stood here.
  Field with(const Node& node) const;

  // These throw BadValue if the node is of another kind.
  const std::string& text() const;
  bool boolean() const;
  std::int64_t count(std::int64_t least, std::int64_t most) const;
  std::vector<Field> entries() const;
  /// A single value counts as a list of one.
  std::vector<Field> items() const;

  /// Runs `read`, and reports a BadValue from it as an error here. True if there was none.
  bool attempt(const std::function<void()>& read) const;
  void error(std::string message) const;
  void warn(std::string message) const;
  void unknown_key(std::span<const std::string> known) const;
  /// Whether no error has been reported here or below.
  bool ok() const { return !diagnostics_->has_error_in(path_); }

 private:
  Field absent(std::string_view key) const;
  Field child(const Entry& entry) const;
  Field below(std::string_view key, const Node& node, Position key_position) const;
  BadValue wrong_kind(std::string_view wanted) const;

  const Node* node_;
  Diagnostics* diagnostics_;
  std::string path_;
  std::string key_;
  Position key_position_;
};

}  // namespace sim
