// Which release of verl a job is imported for.
#pragma once

#include "scenarios/frameworks/verl/input.h"

namespace sim::verl {

/// Gives the release whose defaults apply. It writes `software` if the flag or a printed config tells the
/// release, and otherwise notes that the newest is assumed.
Release settle_release(const Input& input, const ImportOptions& options, Draft& draft);

}  // namespace sim::verl
