// The parts of verl's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"
#include "topology/cluster.h"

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

/// This release removed the workers of each backend, and runs every model on the engines of workers/engine/.
inline constexpr Release kUnifiedWorkers{0, 8};
/// This release removed RewardModelWorker. The one before could already serve a reward model on an engine.
inline constexpr Release kServesRewardModels{0, 7, 1};

/// On FSDP the fused output kernel is FusedLinearForPPO, in utils/experimental/torch_functional.py, whose
/// slice no setting reaches. Megatron's Triton kernel cuts the vocabulary instead, and a larger slice stands
/// for it.
constexpr int fused_slice(Backend backend) { return backend == Backend::fsdp ? 512 : 2048; }

/// Says whether the mesh is whole nodes, or fits in one. A pool is given as nodes, and devices on each.
bool is_a_pool(const Cluster& cluster, const Mesh& mesh);
/// Gives the most tokens that one device has of a micro-batch.
std::int64_t tokens_a_device(const Execution& execution, const Workload& workload);

/// The source is a launch script, a list of overrides, a YAML config, or a log that holds one of them.
Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options);
Likeness recognise(const std::shared_ptr<const Source>& source);
Release parse_known_release(std::string_view text);

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
Imported read_back(const Overrides& written, const ImportOptions& options);
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out);

RunLog read_steps(const Source& source);

}  // namespace sim::verl
