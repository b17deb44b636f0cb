#include "scenarios/writer.h"

#include "scenarios/format/sections.h"

namespace sim {

Node write_scenario(const Scenario& scenario) { return write_keys(top_level_keys(), scenario); }

}  // namespace sim
