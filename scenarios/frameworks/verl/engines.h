// The placement entries of what verl runs on an inference engine.
#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/verl/trainers.h"

namespace sim::verl {

inline std::string rollout_key(std::string_view name) {
  return fmt::format("actor_rollout_ref.rollout.{}", name);
}

/// What the rest of a job has settled about its generation.
struct Generation {
  Node mesh;
  int longest = 0;  ///< The longest sequence has so many tokens.
  int context = 0;  ///< This is max_model_len, or 0 if that is not given.
  Trainer trainer = Trainer::synchronous;
  bool has_first_vllm_engine = false;
};

class Engines {
 public:
  Engines(Settings& settings, Draft& draft, Release release)
      : s_(settings), draft_(draft), release_(release) {}

  Node generator(const Generation& job, const ModelShape& shape);
  /// Sets the backend and its grid, from the keys below `prefix`. Data parallelism inside one engine makes a
  /// replica only together with expert parallelism, or with SGLang's attention by request. Returns the ranks
  /// that schedule their own requests in it.
  int add_grid(Node& entry, const std::string& prefix, const ModelShape& shape);

 private:
  void add_speculation(Node& entry);
  int most_sequences(const Generation& job, const std::string& engine);
  void add_limits(Node& entry, const Generation& job, const std::string& engine, int schedulers);
  void add_cuda_graph(Node& entry, const std::string& engine, int schedulers);

  Settings& s_;
  Draft& draft_;
  Release release_;  ///< Its defaults hold.
};

}  // namespace sim::verl
