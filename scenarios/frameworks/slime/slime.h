// The parts of slime's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::slime {

// These are the defaults of --sglang-server-concurrency and --update-weight-buffer-size.
inline constexpr int kUsualConcurrency = 512;
inline constexpr std::int64_t kUsualBucket = 512 << 20;

/// The source is a launch script of slime or of its fork miles, or a log that echoed the launch.
Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options);
Likeness recognise(const std::shared_ptr<const Source>& source);

void check_job(const Scenario& scenario, const Roles& roles);
std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
Imported read_back(const Overrides& written, const ImportOptions& options);

RunLog read_steps(const Source& source);

}  // namespace sim::slime
