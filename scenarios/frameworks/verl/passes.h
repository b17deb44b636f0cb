// The placement entries of verl's infer and train RPCs.
#pragma once

#include "scenarios/frameworks/draft.h"

namespace sim {

/// Where one worker's settings are. Each list is of prefixes, of which the first with a key wins.
struct VerlWorker {
  std::string own;                  ///< "actor_rollout_ref.actor."
  std::string model;                ///< "actor_rollout_ref.model."
  std::vector<std::string> engine;  ///< Its fsdp_config or megatron section, then those that it inherits.
  bool trains = true;
};

class VerlPasses {
 public:
  VerlPasses(Settings& settings, Draft& draft, bool is_megatron, bool removes_padding, int devices)
      : s_(settings),
        draft_(draft),
        is_megatron_(is_megatron),
        removes_padding_(removes_padding),
        devices_(devices) {}

  /// All but the mesh and the size of a micro-batch.
  Node layout(const VerlWorker& worker, const ModelShape& shape);

  /// The keys that size a micro-batch.
  struct Sizing {
    bool is_dynamic = false;
    int tokens_a_device = 0;
    std::string sequences_key;  ///< Of the whole cluster; with _per_gpu, of one replica.
  };
  /// Sets micro_batch or micro_tokens in `entry`, whose grid is that of `layout`.
  void size_micro_batch(Node& entry, const Node& layout, const Sizing& sizing);

 private:
  std::string engine_key(const VerlWorker& worker, const std::string& name);
  void add_fsdp(Node& entry, const VerlWorker& worker);
  void add_megatron(Node& entry, const VerlWorker& worker, const ModelShape& shape);
  void add_offload(Node& entry, const VerlWorker& worker, bool everything);

  Settings& s_;
  Draft& draft_;
  bool is_megatron_;
  bool removes_padding_;  ///< By default.
  int devices_;
};

/// verl's fused output kernel runs the head over slices, taken to be of so many tokens.
inline constexpr int kVerlFusedSlice = 2048;

}  // namespace sim
