// The parts of SkyRL's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::skyrl {

/// The source is a launch script, or a log in which `set -x` echoed the launch.
Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options);
Likeness recognise(const std::shared_ptr<const Source>& source);

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
Imported read_back(const Overrides& written, const ImportOptions& options);
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out);

RunLog read_steps(const Source& source);

}  // namespace sim::skyrl
