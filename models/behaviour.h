// What the software does with one RPC, wherever frameworks, backends and their releases differ. The
// estimators see only this, never a name or a release. The defaults describe a bare backend of the newest
// release.
#pragma once

#include <limits>

#include "models/architecture/loss.h"
#include "models/execution.h"
#include "models/layout_rules.h"

namespace sim {

/// How the sequences of a pass reach its data-parallel replicas.
enum class Balancing : std::uint8_t {
  each_step,  ///< Each optimizer step is dealt by itself: evenly under a token budget, else in turn.
  batch_over_replicas,  ///< The whole batch is dealt evenly, and each replica cuts its share into steps.
  batch_over_devices,   ///< The same, but a replica's share is those of its devices, end to end.
};

/// These apply to infer and train RPCs.
struct PassBehaviour {
  Loss loss = Loss().upcast().compiled_entropy().cross_entropy();
  bool computes_entropy = false;
  bool expandable_segments = false;
  Balancing balancing = Balancing::each_step;
  /// Each share of a balanced batch is ordered by length, so the longest meet in one micro-batch.
  bool sorts_by_length = false;
  /// `padded` pads to the longest sequence of a micro-batch, not to the caps.
  bool pads_each_micro_batch = false;

  /// Every RPC collects garbage so many times, whether or not it offloads.
  int cleanups = 0;

  /// `logits_chunk` slices only the loss, so the 16-bit logits and their gradient stay whole.
  bool keeps_whole_logits = false;
  /// The buffer of gradients is freed outside training, whatever `offload` says.
  bool frees_gradients = false;
  /// The model has no weights of its own on the devices, and is swapped into the buffers of the actor's.
  bool borrows_buffers = false;

  /// With `overlap`, the end of a step reduces gradients and gathers weights behind the compute.
  bool overlaps_dp = true;

  /// On either backend the state is kept as DeepSpeed's ZeRO keeps it, of which zero.h has the rules.
  bool has_deepspeeds_state = false;

  // The rest applies to FSDP alone.
  int fsdp_version = 2;
  /// torch.compile fuses the layers, whatever `unfused_layers` says.
  bool compiles_layers = false;
  /// The shards are stored in 16 bits even if `master_precision` is fp32.
  bool stores_16_bits = false;
  /// The shards stay on the host, and each layer's comes to the device when it is gathered.
  bool streams_weights = false;
  /// Gradients are reduced only after the last micro-batch, and are unsharded until then.
  bool reduces_once_a_step = false;
  /// An untied embedding and head are units of their own, and are not gathered for the whole pass.
  bool wraps_embedding_and_head = false;
  /// PyTorch's checkpoint, unless it is reentrant, stops recomputing a layer once it has all that was saved.
  bool recomputes_only_what_is_saved = false;
  /// Each matrix of a LoRA adapter is a unit of its own, which is gathered apart.
  bool wraps_each_adapter = false;
  /// PyTorch's AdamW, unless it is fused or goes tensor by tensor, makes one more copy of the shards.
  bool optimizer_copies_shards = true;
};

/// What `memory_fraction` is a share of, and what must fit in that share.
enum class ShareMeaning : std::uint8_t {
  all_of_total,               ///< Weights, workspace and cache fit in a share of the device's total.
  weights_and_cache_of_free,  ///< Weights and cache fit in a share of what is free before loading.
  cache_of_free,              ///< The cache is a share of what is free once a step has run.
};

/// How much of a step one CUDA graph replays. A piecewise graph ends at each layer's attention.
enum class Graph : std::uint8_t { none, piecewise, whole };

/// How the host drives an engine's steps.
struct StepBehaviour {
  /// With `cuda_graph: true`, steps of up to so many tokens on a rank have a graph.
  int largest_graph = std::numeric_limits<int>::max();
  Graph decoding = Graph::whole;
  Graph prefill = Graph::none;  ///< This is for a step with any prompt's tokens.
  /// The host prepares each step while the device runs the one before.
  bool schedules_ahead = false;
  /// Each token goes to a client as it is sampled. A framework takes whole responses.
  bool streams_tokens = false;
  /// Small all-reduces inside a domain use the engine's own kernel, and not NCCL.
  bool has_own_all_reduce = true;
  /// NCCL may let the switch reduce for a replica that spans nodes.
  bool uses_the_switch_across_nodes = true;
};

/// These apply to generate RPCs.
struct EngineBehaviour {
  ShareMeaning share = ShareMeaning::all_of_total;
  /// The sampler holds so many bytes for each logit when the engine measures its workspace.
  double sampler_bytes = 6;
  /// The experts' workspace is never freed, so it adds to the sampler's.
  bool keeps_expert_workspace = false;
  bool context_is_in_the_share = false;
  bool graphs_are_in_the_share = false;
  /// The engine runs in the trainer's process, and needs no context of its own.
  bool shares_a_process = false;
  /// The framework starts its engines, and puts them to sleep, before it loads the trainer.
  bool starts_first = false;
  /// Each sync adds LoRA's adapters into the weights and sends those, so the engine holds no adapters.
  bool has_merged_adapters = false;
  Routing routing = Routing::split;
  StepBehaviour steps;
};

/// How many copies of some state the host's RAM holds.
struct HostCopies {
  int exact = 0;
  int pinned = 0;  ///< PyTorch rounds each pinned tensor up to a power of two, and never gives it back.

  bool any() const { return exact + pinned > 0; }
};

/// Which ranks hold the whole model in RAM while it is loaded.
enum class WholeModelOn : std::uint8_t { no_rank, first_rank, every_rank };

struct HostBehaviour {
  // These exist if `offload` lists that state. A sleeping engine without a copy drops its weights.
  HostCopies offloaded_weights{.exact = 1};
  HostCopies offloaded_gradients;
  HostCopies offloaded_optimizer{.exact = 1};
  /// These exist whatever `offload` says.
  HostCopies backups_of_weights;
  WholeModelOn loading = WholeModelOn::no_rank;
};

struct SyncBehaviour {
  /// A sync between separate meshes holds so many buckets on each device.
  int buckets_between_meshes = 1;
  /// Each tensor is announced, gathered and loaded on its own, not in buckets.
  bool sends_each_tensor = false;
  /// A trainer that shares its devices with the engine first moves its optimizer state to pageable memory.
  bool parks_the_optimizer = false;
};

struct Behaviour {
  PassBehaviour pass;
  EngineBehaviour engine;
  HostBehaviour host;
  LayoutRules layout;
  SyncBehaviour sync;
  /// The controller handles the batch so many times in an RPC, padded to the caps. At 0 it passes references.
  int padded_batches = 1;
};

}  // namespace sim
