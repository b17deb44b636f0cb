#pragma once

#include "scenarios/frameworks/verl/input.h"

namespace sim {

/// Throws InvalidInput, naming the mode, if the job is of a kind that a scenario cannot express.
void refuse_unsupported_verl(VerlInput& input);

/// Lists each setting that was not read, unless it is at its default, cannot affect a step's time or memory,
/// or mentions one of `idle_parts`.
void list_unmodelled_verl(const Settings& settings, std::span<const std::string_view> idle_parts,
                          Draft& draft);

}  // namespace sim
