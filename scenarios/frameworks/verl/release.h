// Which release of verl a job is imported for.
#pragma once

#include "scenarios/frameworks/verl/input.h"

namespace sim::verl {

struct SettledRelease {
  Release release;  ///< Its defaults apply.
  Release oldest;   ///< The keys allow releases back to this one. It is `release` unless only they tell.
};

/// Writes `software` if the user or the keys tell the release, and otherwise assumes the newest.
SettledRelease settle_release(Input& input, const ImportOptions& options, Draft& draft);

}  // namespace sim::verl
