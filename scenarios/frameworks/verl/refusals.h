// The checks that verl makes of its config at start-up. Those that a scenario can break are in its layout
// rules, and are not repeated here.
#pragma once

#include "scenarios/frameworks/verl/job.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {

/// Those releases assert something that the job's settings contradict. Throws InvalidInput at `key`. Where
/// the release is in doubt, or the settings are an export's, it only expects a refusal.
void refuse_in(const Releases& releases, Job& job, const std::string& key, const std::string& why);

/// Makes every check. A key that is only missing is listed, since the import has a stand-in for it.
void check_as_verl_does(Job& job);

}  // namespace sim::verl
