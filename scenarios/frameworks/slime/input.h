#pragma once

#include "scenarios/frameworks/common/import.h"
#include "scenarios/frameworks/common/settings.h"

namespace sim::slime {

/// A launch's flags, under their names without the leading dashes.
struct Input {
  Settings settings;
  std::string entry;  ///< This is the program that takes them, such as train.py.
  bool is_a_log = false;
  bool has_defaults =
      false;  ///< The flags come from the table of all arguments, and `entry` is then unknown.
  bool is_of_miles = false;
  bool has_expandable_segments = false;
  std::set<std::string> custom_keys;  ///< These come from --custom-config-path, which may also invent some.
  std::vector<std::string> notes;
};

/// Throws InvalidInput.
Input read_launch(const std::shared_ptr<const Source>& source, const ImportOptions& options);

}  // namespace sim::slime
