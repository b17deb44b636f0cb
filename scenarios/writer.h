#pragma once

#include "scenarios/document/node.h"
#include "scenarios/scenario.h"

namespace sim {

/// The scenario with every default filled in. It needs no other file, and reads back to the same result.
Node write_scenario(const Scenario& scenario);

/// A document that was read, ready to be written anywhere: numbers lose their quotes, and paths become
/// absolute.
Node as_written(Node document);

}  // namespace sim
