#pragma once

#include "scenarios/frameworks/verl/input.h"

namespace sim::verl {

/// Throws InvalidInput, naming the mode, if the job is of a kind that a scenario cannot express.
void refuse_unsupported(Input& input);

/// Lists each setting that was not read, unless it is at its default, cannot affect a step's time or memory,
/// or mentions one of `idle_parts`.
void list_unmodelled(const Settings& settings, std::span<const std::string_view> idle_parts, Draft& draft);

}  // namespace sim::verl
