// The entries of `placement` that SkyRL's keys give, all but their meshes and offload.
#pragma once

#include "scenarios/frameworks/skyrl/input.h"

namespace sim::skyrl {

/// It refers to its arguments.
class Entries {
 public:
  Entries(Settings& settings, Draft& draft, const Release& release);

  bool is_megatron() const { return strategy_ == "megatron"; }
  /// Gives the devices of all the engines.
  std::int64_t engine_devices();
  /// Gives the engines' limit on a sequence, or 0 if it is the model's.
  int context();

  /// `longest` is the longest sequence of the workload.
  void add_engine(Node& entry, const ModelShape& shape, int longest);
  /// The role is policy, ref or critic. The reference infers, and the others train.
  void add_worker(Node& entry, const std::string& role, const ModelShape& shape);
  /// Gives the entry of a pass that infers on the copy of the train RPC `trainer`.
  Node inferring_like(const std::string& trainer);

 private:
  std::string engine(std::string_view name);
  /// vLLM's own arguments win over SkyRL's keys of the same name.
  std::string engine_argument(std::string_view name);
  int add_engine_grid(Node& entry, const ModelShape& shape);
  void add_speculation(Node& entry);
  void add_fsdp(Node& entry, const std::string& role);
  void add_megatron(Node& entry, const std::string& role, const ModelShape& shape);
  void add_megatron_training(Node& entry, const std::string& prefix);
  int micro_tokens();
  bool packs();

  Settings& s_;
  Draft& draft_;
  Release release_;
  std::string strategy_;
};

}  // namespace sim::skyrl
