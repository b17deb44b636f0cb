// The parts of AReaL's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::areal {

/// This is the default of actor.kl_ctl.
inline constexpr double kUsualKlCoefficient = 0.1;

/// The source is a YAML config.
Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options);
Likeness recognise(const std::shared_ptr<const Source>& source);

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
Imported read_back(const Overrides& written, const ImportOptions& options);
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out);

RunLog read_steps(const Source& source);

/// Below a role, this sets the allocator's options in its workers.
inline constexpr std::string_view kAllocatorKey = "scheduling_spec.0.env_vars.PYTORCH_CUDA_ALLOC_CONF";

}  // namespace sim::areal
