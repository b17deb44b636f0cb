// The parts of verl's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::verl {

/// Only workers/fsdp_workers.py passes `tiled_mlp` on to the model, from 0.7 until 0.8 removed that file.
constexpr bool tiles_mlps(const Release& release) {
  return release >= Release{0, 7} && release < Release{0, 8};
}

/// From 0.6 a worker turns expandable segments on at the end of a sync to an engine on its own devices.
constexpr bool expands_segments_itself(const Release& release, bool is_colocated) {
  return is_colocated && release >= Release{0, 6};
}

/// The key came in 0.7, but workers/actor/megatron_actor.py ignored it until 0.8 removed that file.
constexpr bool obeys_calculate_entropy(const Release& release, bool is_megatron) {
  return release >= (is_megatron ? Release{0, 8} : Release{0, 7});
}

/// The source is a launch script, a list of overrides, a YAML config, or a log that holds one of them.
Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options);
Release parse_known_release(std::string_view text);

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
Imported read_back(const Overrides& written, const ImportOptions& options);

RunLog read_steps(const Source& source);

}  // namespace sim::verl
