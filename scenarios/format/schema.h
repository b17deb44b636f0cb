#pragma once

#include "sim/base/document/node.h"

namespace sim {

/// A JSON Schema of the format, from its tables of keys. It accepts every valid scenario, and refuses unknown
/// keys and values; the rules that tie keys together are the reader's.
Node scenario_schema();

}  // namespace sim
