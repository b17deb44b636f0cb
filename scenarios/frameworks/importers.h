// Scenarios from what users already have. Importing runs nothing, and reads no other file but a model's
// config.json.
#pragma once

#include "scenarios/frameworks/draft.h"

namespace sim {

struct Imported {
  Node document;
  std::vector<std::string> comments;
};

/// A release, such as {0, 6, 1}.
using VerlVersion = std::array<int, 3>;
/// The newest whose defaults are known.
inline constexpr VerlVersion kNewestVerl{0, 10, 0};

/// Throws BadValue.
VerlVersion parse_verl_version(std::string_view text);

// Both throw InvalidInput.
/// A launch script, a list of overrides, a YAML config, or a log with the config or the overrides in it.
Imported import_verl(const std::shared_ptr<const Source>& source, const ImportOptions& options,
                     std::optional<VerlVersion> version = {});
Imported import_areal(const std::shared_ptr<const Source>& source, const ImportOptions& options);

}  // namespace sim
