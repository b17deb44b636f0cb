// NeMo RL's settings, from a config, a launch script or a log.
#pragma once

#include "scenarios/frameworks/common/import.h"
#include "scenarios/frameworks/common/settings.h"

namespace sim::nemo_rl {

/// Set to anything, this variable lets the two sizes of micro-batch differ from tp 4.
inline constexpr std::string_view kSkipsTpCheck = "NRL_IGNORE_TP_ACCURACY_CHECK";

struct Input {
  Settings settings;
  /// Whether the settings hold all of a config, and not only what is known of a program's usual one.
  bool is_whole = false;
  bool is_a_log = false;
  bool skips_tp_check = false;
  std::vector<std::string> notes;
  std::vector<std::string>
      strangers;  ///< These keys are overridden without a +, though the config lacks them.
};

/// Throws InvalidInput.
Input read_any_form(const std::shared_ptr<const Source>& source, const ImportOptions& options);

}  // namespace sim::nemo_rl
