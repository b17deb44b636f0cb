// The table of all arguments that Megatron prints as a job starts.
#pragma once

#include "scenarios/frameworks/common/settings.h"

namespace sim::slime {

bool has_printed_arguments(std::string_view log);

/// Adds the flags that would give the first such table. Defaults are among them. Throws InvalidInput.
void add_printed_arguments(const std::shared_ptr<const Source>& log, Settings& settings);

}  // namespace sim::slime
