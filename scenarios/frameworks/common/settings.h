// A framework's configuration as flat, dotted keys. It remembers which were read, so that the rest can be
// listed.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "scenarios/frameworks/common/shell/unknowns.h"
#include "sim/base/document/node.h"
#include "sim/base/text.h"

namespace sim {

/// Every getter throws InvalidInput, at the key's line, for a value that is unknown or of the wrong kind. A
/// null value counts as absent.
class Settings {
 public:
  explicit Settings(std::shared_ptr<const Source> source) : source_(std::move(source)) {}

  /// One of Hydra's: key=value, +key=value, ++key=value or ~key. The last for a key wins.
  void apply_override(std::string_view text, const Position& position);
  /// The value is taken as it stands.
  void set(const std::string& key, std::string value, const Position& position) {
    values_[key] = {std::move(value), position};
  }
  /// Every value in a tree, below `prefix`.
  void add_tree(const Node& tree, const std::string& prefix = "");
  /// Gives a key whose value is ${a.b}, where that is a map, the keys of the map. Call it after all
  /// overrides.
  void expand_references_to_maps();
  /// From now on ${oc.env:NAME,default} is resolved. `consulted` gets each of the names that a value has so.
  void use_environment(std::map<std::string, std::string> variables, std::set<std::string>& consulted);
  shell::Unknowns& unknowns() { return unknowns_; }
  const Source& source() const { return *source_; }

  /// Whether it, or a key below it, is given.
  bool has(std::string_view key) const;
  /// The first of `keys` that is given, or else the first. The others count as read.
  std::string first_of(std::initializer_list<std::string> keys);
  /// It may hold marks of unknowns.
  std::optional<std::string> raw(const std::string& key);
  std::string text(const std::string& key, std::string_view fallback = "");
  int count(const std::string& key, int fallback, int least = 1);
  /// The largest of a list such as [8, 16, 32], or 0 if it is absent or empty.
  int largest_count(const std::string& key);
  double number(const std::string& key, double fallback);
  bool flag(const std::string& key, bool fallback);

  InvalidInput error_at(const std::string& key, std::string message) const;
  /// That `what` depends on the first unknown in `text`, and what would settle it.
  InvalidInput unresolved(const std::string& what, std::string_view text) const;
  /// Every key that is given, even as null.
  std::vector<std::string> keys() const;
  /// Every key that a getter was called for, whether or not it is given.
  std::vector<std::string> keys_asked_for() const { return {asked_.begin(), asked_.end()}; }
  /// Keys and their values, as they were written.
  std::vector<std::pair<std::string, std::string>> unread() const;

 private:
  struct Value {
    std::string text;
    Position position;
    bool is_read = false;
  };

  void refuse_map(const std::string& key) const;
  void erase_tree(const std::string& key);
  std::string interpolated(const std::string& key, std::string text, int& steps_left) const;
  std::optional<std::string> resolved(const std::string& key, std::string_view expression,
                                      int& steps_left) const;
  template <class Parse>
  auto parsed(const std::string& key, decltype(std::declval<Parse>()(std::string())) fallback, Parse parse);

  std::shared_ptr<const Source> source_;
  std::map<std::string, Value, std::less<>> values_;
  std::set<std::string> asked_;
  std::optional<std::map<std::string, std::string>> environment_;
  shell::Unknowns unknowns_;
};

/// Gives the key of one of Hydra's overrides, without its + or ~.
std::string_view key_of_override(std::string_view word);

}  // namespace sim
