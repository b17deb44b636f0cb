// Megatron's settings, which verl and AReaL both pass on.
#pragma once

#include "models/execution.h"
#include "scenarios/frameworks/common/settings.h"

namespace sim {

/// The value of a placement's `recompute`, from the keys after `prefix`. Null for none. Parts that are not
/// modelled are added to `left_out`.
Node read_megatron_recompute(Settings& settings, const std::string& prefix,
                             std::string_view usual_granularity, std::vector<std::string>& left_out);
/// The keys and values that give `recompute`.
std::vector<std::pair<std::string, std::string>> megatron_recompute_settings(const Recompute& recompute);

/// The value of `stage_layers`, from the keys after `prefix`. Null for an even split.
Node read_megatron_stages(Settings& settings, const std::string& prefix, int layers, int pp, int vpp);
/// The keys and values that give the execution's split.
std::vector<std::pair<std::string, std::string>> megatron_stage_settings(const Execution& execution,
                                                                         int layers);

}  // namespace sim
