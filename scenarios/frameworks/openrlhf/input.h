// The flags that a script hands to OpenRLHF.
#pragma once

#include "scenarios/frameworks/common/draft.h"

namespace sim::openrlhf {

/// Throws InvalidInput.
Settings read_flags(const std::shared_ptr<const Source>& source, const ImportOptions& options,
                    std::vector<std::string>& notes);

}  // namespace sim::openrlhf
