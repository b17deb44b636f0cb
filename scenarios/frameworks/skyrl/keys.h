// The keys that SkyRL knows, their older spellings, and the release that they tell.
#pragma once

#include "scenarios/frameworks/skyrl/input.h"

namespace sim::skyrl {

/// A default of SkyRL's applies only where the key is absent, and a null that is written turns it off.
bool is_given_as_null(const Settings& settings, const std::string& key);

/// Gives the key that a setting of the engines had before they got a section of their own.
std::string flat_engine_key(std::string_view name);
/// Gives the key that decides that setting. The older one wins, as in config/legacy.py.
std::string engine_key(Settings& settings, std::string_view name);

/// Gives the release that the user chose, or else the newest that the keys suit, and writes it.
Release settle_release(Input& input, Draft& draft);

/// Lists the keys that nothing has read, as not modelled or as unknown. Those below `idle` have no effect.
void list_unread(const Input& input, std::span<const std::string> idle, Draft& draft);

}  // namespace sim::skyrl
