#pragma once

#include <filesystem>
#include <variant>

#include "models/architecture/presets.h"
#include "models/constants.h"
#include "scenarios/format/algorithms.h"
#include "sim/api/call.h"
#include "sim/base/document/node.h"

namespace sim::api {

enum class Topic : std::uint8_t { devices, models, algorithms, strategies, keys, constants };
constexpr auto names_of(Topic /*tag*/) {
  return std::to_array<std::string_view>(
      {"devices", "models", "algorithms", "strategies", "keys", "constants"});
}

struct ListOptions {
  Topic topic = Topic::devices;
  std::vector<std::filesystem::path> plugins;  ///< They go only with strategies.
};

struct ListedModel {
  ModelPreset preset;
  std::int64_t parameters = 0;
};

struct ListedStrategy {
  std::string name;
  std::string summary;
};

struct ListedKey {
  std::string_view section;
  std::string_view name;
  std::string_view fallback;  ///< The default, in words.
  std::string_view meaning;
};

/// The value that one owner has for a constant.
struct ListedConstant {
  const ConstantDefinition* definition = nullptr;
  std::string owner;
  double value = 0;
};

struct ListResult {
  std::variant<std::vector<DevicePreset>, std::vector<ListedModel>, std::vector<Algorithm>,
               std::vector<ListedStrategy>, std::vector<ListedKey>, std::vector<ListedConstant>>
      items;

  Node json() const;
};

/// Lists what is built in.
ListResult list(const ListOptions& options);

}  // namespace sim::api
