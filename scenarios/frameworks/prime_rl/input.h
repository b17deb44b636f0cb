// The forms in which a job of prime-rl is written down: TOML files, flags, and a script with both.
#pragma once

#include "scenarios/frameworks/common/import.h"
#include "scenarios/frameworks/common/settings.h"

namespace sim::prime_rl {

struct JobInput {
  Settings settings;  ///< Their keys are spelt as in the newest config, with underscores.
  std::optional<Release>
      older_release;  ///< The latest that has the file's own keys, if the newest lacks them.
  std::vector<std::string> notes;
};

/// Throws InvalidInput.
JobInput read_input(const std::shared_ptr<const Source>& source, const ImportOptions& options);

}  // namespace sim::prime_rl
