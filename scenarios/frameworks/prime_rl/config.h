// prime-rl's config as flat keys, merged as pydantic-config merges it: see its docs/configuration.md.
#pragma once

#include <map>

#include "scenarios/frameworks/common/import.h"
#include "scenarios/frameworks/common/settings.h"

namespace sim::prime_rl {

/// This stands for 559b447, whose keys differ from those of the tag 0.8.0.
inline constexpr Release kNewestKeys{0, 8, 1};

/// A table in a list has its index in its keys. A table that is merely present has the value true.
class Config {
 public:
  /// A list replaces the whole of an earlier one.
  void merge(const Node& tree, const std::string& key);
  void put(const std::string& key, std::string value, const Position& position);
  bool has(const std::string& key) const;

  /// Renames the keys of 0.6 to 0.8.0, and gives the latest release that has them, if there are any. Throws
  /// InvalidInput for those of an earlier release.
  std::optional<Release> adopt_older_keys();
  void add_to(Settings& settings) const;

 private:
  struct Value {
    std::string text;
    Position position;
  };

  void erase_below(const std::string& key);
  /// Says whether there was such a key.
  bool rename(const std::string& from, const std::string& to);

  std::map<std::string, Value> values_;
};

/// Says whether the key is given as None, which may differ from its default.
bool is_none(const Settings& settings, const std::string& key);
/// Says whether an optional table is on.
bool is_enabled(Settings& settings, const std::string& key, bool usually);

}  // namespace sim::prime_rl
