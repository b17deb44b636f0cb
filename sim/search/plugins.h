#pragma once

#include <filesystem>
#include <memory>

#include "sim/search/strategy.h"

namespace sim::search {

/// This holds the built-in strategies and those of plug-ins, and keeps the plug-ins loaded.
class Strategies {
 public:
  Strategies();

  /// Throws BadValue.
  void load(const std::filesystem::path& library);

  std::span<const Strategy> all() const { return strategies_; }
  /// Throws BadValue with the nearest name.
  const Strategy& find(std::string_view name) const;

 private:
  std::vector<std::shared_ptr<void>> libraries_;
  std::vector<Strategy> strategies_;
};

}  // namespace sim::search
