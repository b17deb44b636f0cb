// The programs whose files look like those of a framework here, and mean something else.
#pragma once

#include "sim/base/document/diagnostics.h"

namespace sim {

/// Most signs may also stand in a framework's own file, as in a path. A decisive one never does.
enum class Signs : std::uint8_t { all, decisive };

/// Throws InvalidInput, which names the program, if the source is a launch file or a log of one of them.
void refuse_other_schema(const std::shared_ptr<const Source>& source, Signs signs = Signs::all);

}  // namespace sim
