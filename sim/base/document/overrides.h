#pragma once

#include "sim/base/document/node.h"

namespace sim {

/// Applies `--set path.to.key=value` to a scenario's tree. The value is YAML, and null removes the key.
/// Throws InvalidInput.
void apply_override(Node& scenario, const std::string& assignment);

}  // namespace sim
