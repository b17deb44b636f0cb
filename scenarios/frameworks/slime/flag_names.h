// What is known of the flags that an import does not read. slime ignores a flag that it lacks, in silence.
#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/slime/input.h"

namespace sim::slime {

/// Says whether the flag is known to take no value.
bool is_a_switch(std::string_view name);
bool is_only_of_miles(std::string_view name);

/// Lists each flag that nothing has read, unless it has no bearing on time or memory.
void list_unread_flags(const Input& input, Draft& draft);

}  // namespace sim::slime
