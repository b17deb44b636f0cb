// The parts of prime-rl's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::prime_rl {

/// Gives the largest `ac.freq` that recomputes at least `whole` of the layers, whose first is always among
/// them.
constexpr int recompute_interval(int layers, int whole) {
  return whole > 1 ? (layers - 1) / (whole - 1) : layers;
}

/// The source is a TOML file, or a script that runs `rl`.
Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options);
Likeness recognise(const std::shared_ptr<const Source>& source);

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
Imported read_back(const Overrides& written, const ImportOptions& options);
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out);

RunLog read_steps(const Source& source);

}  // namespace sim::prime_rl
