#pragma once

#include "scenarios/reader.h"

namespace sim {

/// The --set assignments that turn the placement of `file` into `wanted`, which has an entry for each RPC.
/// They allow for `like`: nothing inherited is repeated, and nothing is inherited by mistake.
std::vector<std::string> assignments_for(const ScenarioFile& file, std::span<const Execution> wanted);

/// Whether a placement's `assignment` gives its key the value that it already has in `file`.
bool restates_a_setting(const ScenarioFile& file, const std::string& assignment);

}  // namespace sim
