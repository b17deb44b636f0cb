// The flags of cli/train_ppo_ray.py, in both of their spellings, and the releases that have each.
#pragma once

#include "scenarios/frameworks/common/draft.h"

namespace sim::openrlhf {

/// From this release the flags have dots.
inline constexpr Release kDottedFlags{0, 10, 2};

/// Gives the spelling that a release has for a flag, which is named by its newest.
std::string spelt(std::string_view flag, const Release& release);
/// Says whether the release has that flag.
bool has_flag(std::string_view flag, const Release& release);

/// Gives the release that the user chose, or else the newest that has the flags, and writes it.
Release settle_release(const Settings& settings, Draft& draft);

/// Lists the flags that the release does not know, and those that nothing has read though they bear on time
/// or memory.
void list_unread(const Settings& settings, const Release& release, Draft& draft);

}  // namespace sim::openrlhf
