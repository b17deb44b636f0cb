// The placement entries of verl's infer and train RPCs.
#pragma once

#include "scenarios/frameworks/common/draft.h"

namespace sim::verl {

/// Where one worker's settings are. Each list is of prefixes, of which the first with a key wins.
struct Worker {
  std::string own;                  ///< "actor_rollout_ref.actor."
  std::string model;                ///< "actor_rollout_ref.model."
  std::vector<std::string> engine;  ///< Its fsdp_config or megatron section, then those that it inherits.
  bool trains = true;
};

class Passes {
 public:
  /// `is_colocated` says that the trainers' devices also generate.
  Passes(Settings& settings, Draft& draft, bool is_megatron, Release release, int devices, bool is_colocated);

  /// All but the mesh and the size of a micro-batch.
  Node layout(const Worker& worker, const ModelShape& shape);

  /// The keys that size a micro-batch.
  struct Sizing {
    bool is_dynamic = false;
    int tokens_a_device = 0;
    std::string sequences_key;  ///< Of the whole cluster; with _per_gpu, of one replica.
    int samples = 1;            ///< The count of the whole cluster stands for so many times the sequences.
  };
  /// Sets micro_batch or micro_tokens in `entry`, whose grid is that of `layout`.
  void size_micro_batch(Node& entry, const Node& layout, const Sizing& sizing);
  /// Sets mlp_chunk where `tiled_mlp`, below the prefix `model`, is on and works. `longest` is in tokens.
  void add_tiled_mlp(Node& layout, const std::string& model, const Sizing& sizing, int longest);

 private:
  std::string engine_key(const Worker& worker, const std::string& name);
  void add_fsdp(Node& entry, const Worker& worker, const ModelShape& shape);
  bool is_fsdp2(const Worker& worker);
  void add_model_dtype(Node& entry, const Worker& worker);
  bool has_16_bit_gradients(const Worker& worker);
  bool environment_expands_segments();
  void add_megatron(Node& entry, const Worker& worker, const ModelShape& shape);
  void read_attention_kernel(const Worker& worker);
  void add_offload(Node& entry, const Worker& worker, bool everything);

  Settings& s_;
  Draft& draft_;
  bool is_megatron_;
  Release release_;  ///< Whose defaults hold.
  int devices_;
  std::optional<bool> expandable_segments_;  ///< It is absent where the release's default holds.
  std::optional<bool> uses_flash2_;          ///< As the first worker does.
};

/// The default size of a sync's bucket, in MiB.
inline constexpr int kUsualBucket = 2048;

}  // namespace sim::verl
