// What the parts of NeMo RL's importer share. Keys and defaults are those of its source at 7ea279a.
#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/nemo_rl/behaviour.h"
#include "scenarios/frameworks/nemo_rl/input.h"

namespace sim::nemo_rl {

inline std::string generation_key(std::string_view name) { return fmt::format("policy.generation.{}", name); }

struct Job {
  Input& input;
  Settings& s;
  Draft& draft;
  Release release{};
  bool is_ppo = false;
  std::string backend;  ///< That of generation, as NeMo RL spells it.
  bool is_colocated = true;
  bool is_a_stream = false;
  int prompts = 0;
  int samples = 0;  ///< Of each prompt.
  int longest = 0;  ///< A prompt and its response have at most so many tokens.

  /// Gives a key of the section `grpo` or `ppo`.
  std::string own_key(std::string_view name) const {
    return fmt::format("{}.{}", is_ppo ? "ppo" : "grpo", name);
  }
  std::string async_key(std::string_view name) const {
    return fmt::format("{}.{}", is_ppo ? "ppo.async_ppo" : "grpo.async_grpo", name);
  }
  /// Gives a count that has no default. Throws InvalidInput.
  int required(const std::string& key) const {
    if (!s.has(key)) throw s.error_at(key, "NeMo RL needs this key; is a `defaults` line missing?");
    return s.count(key, 1);
  }
  /// Says whether the model of a section, such as "policy.", is on Megatron.
  bool is_on_megatron(const std::string& section) const {
    return s.flag(section + "megatron_cfg.enabled", false);
  }
};

/// Gives the release whose behaviour applies, and writes it into `software` where the input tells it.
Release settle_release(Job& job);

/// The input must be a log.
void add_device_of_log(const Job& job);

/// Writes the batch, the lengths and the turns, and sets the job's own. `context` is the engine's, or 0.
void add_workload(Job& job, int context);
/// Gives the optimizer steps that the model of a section takes over a batch.
int minibatches_of(const Job& job, const std::string& section);
/// Writes what dynamic sampling changes of the generate RPC, which must be there.
void add_rounds(const Job& job);

/// Gives nothing for a batch job.
std::optional<Stream> read_stream(const Job& job);

/// Gives the longest sequence that the engine takes, or 0 if it has no limit of its own.
int context_of_engine(const Job& job);
Node engine_entry(const Job& job, const ModelShape& shape, const Node& mesh);

/// Gives the placement of the model of a section, such as "policy.", on `devices` devices.
Node pass_entry(const Job& job, const std::string& section, RpcType type, const ModelShape& shape,
                int devices);
/// Gives the rank of the adapters that the section's model trains, or 0.
int lora_rank_of(const Job& job, const std::string& section);
/// Writes which of the actor's parts beside its layers are trained.
void add_trained_parts(const Job& job, const ModelShape& actor);

void expect_refusals(const Job& job);
/// This comes last, since it lists what nothing has read.
void list_unread(const Job& job);

}  // namespace sim::nemo_rl
