// What a script hands to SkyRL: the module that it runs, and its keys.
#pragma once

#include "scenarios/frameworks/common/draft.h"

namespace sim::skyrl {

/// The entry module chooses this.
enum class Trainer : std::uint8_t { synchronous, one_step_off, fully_async };

inline constexpr std::string_view kEngine = "generator.inference_engine.";

struct Input {
  Settings settings;
  std::string entry;
  std::vector<std::string> notes;
  std::vector<std::string> added_keys;  ///< These had Hydra's + before them.

  /// Says whether it runs skyrl-train, the series of releases before SkyRL 0.1.
  bool is_of_the_first_series() const;
  /// Says whether the entry is SkyRL's own, and so has no keys or code of a user's.
  bool has_a_plain_entry() const;
  /// Says whether the entry may bring its own generator or trainer. The examples of algorithms change only
  /// rewards and losses.
  bool has_code_of_its_own() const;
  /// Throws InvalidInput for a module that runs no RL job.
  Trainer trainer();
};

/// Throws InvalidInput.
Input read_input(const std::shared_ptr<const Source>& source, const ImportOptions& options);

}  // namespace sim::skyrl
