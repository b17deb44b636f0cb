// The parts of verl's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"
#include "topology/cluster.h"

namespace sim::verl {

/// The newest release whose defaults are known. Its behaviour is taken to be that of the last in kReleases.
inline constexpr Release kNewestDefaults{0, 10, 0};
/// Gives the known release that a patch release belongs to.
Release tag_of(const Release& release);

/// These are the releases from `first` on, and before `end`.
struct Releases {
  Release first;
  Release end;

  constexpr bool contains(const Release& release) const { return release >= first && release < end; }
};
constexpr Releases from(const Release& first) { return {first, {99}}; }
constexpr Releases before(const Release& end) { return {{0, 1}, end}; }

/// From this release the engine gets max_num_seqs (beb624610) and vLLM enable_prefix_caching.
inline constexpr Release kPassesEngineLimits{0, 6};
/// Until this release an engine that can sleep always does, and free_cache_engine excludes CUDA graphs.
inline constexpr Release kSleepsOnRequest{0, 5};
/// With chunked prefill, these refuse a max_num_batched_tokens below the context: see
/// workers/rollout/vllm_rollout/.
inline constexpr Releases kBatchesWholeContexts{{0, 3}, {0, 7}};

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

/// At first a minibatch's size counted sequences, and not prompts: see "normalize config" in workers/.
constexpr bool minibatch_counts_sequences(const Release& release, bool is_critic, bool is_megatron) {
  return is_critic ? release < Release{0, 4} : is_megatron && release < Release{0, 3};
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
bool has_a_step(std::string_view log);

/// What a step's line says of the actor's update.
struct LoggedUpdate {
  double mean_length = 0;  ///< This is of prompt and response together.
  double seconds = 0;
  double mfu = 0;
};
/// Gives the steps that have all three figures.
std::vector<LoggedUpdate> read_updates(const Source& source);

}  // namespace sim::verl
