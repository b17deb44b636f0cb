#pragma once

#include "sim/base/document/node.h"

namespace sim {

/// Gives a map whose scalars are all text, as parse_yaml does. Throws InvalidInput.
Node parse_toml(const std::shared_ptr<const Source>& source);

}  // namespace sim
