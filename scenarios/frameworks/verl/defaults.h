// What a release makes of a job's keys, where that differs from what the rest of the importer takes.
#pragma once

#include "scenarios/frameworks/verl/job.h"

namespace sim::verl {

/// Drops the settings that the release ignores, with a note. Gives others their newest spelling, and adds the
/// defaults of an older release.
void settle_settings(Job& job);

}  // namespace sim::verl
