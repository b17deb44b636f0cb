#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/script_launch.h"

namespace sim::verl {

struct Input {
  Settings settings;
  /// The module that is launched and the names of its configs, which say which trainer it is.
  std::string entry;
  bool has_every_default = false;  ///< As a printed config has.
  std::vector<std::string> notes;

  bool is_supervised() const { return entry.find("sft_trainer") != std::string::npos; }
};

/// Tells the forms apart by their content. Throws InvalidInput.
Input read_any_form(const std::shared_ptr<const Source>& source, const ImportOptions& options);

bool trains_on_megatron(Input& input);

}  // namespace sim::verl
