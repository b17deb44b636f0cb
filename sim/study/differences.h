#pragma once

#include <optional>
#include <span>

#include "sim/base/document/node.h"

namespace sim {

struct Difference {
  std::string path;
  std::vector<std::optional<std::string>> values;  ///< By scenario; nothing where it lacks the key.
};

/// The settings that differ among resolved scenarios. A model or a device of another name is one difference,
/// not one for each of its figures, and so is an entry that some scenario lacks.
std::vector<Difference> differences_among(std::span<const Node* const> scenarios);

}  // namespace sim
