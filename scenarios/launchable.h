// What each framework's settings can express, from its source: verl at 1dda039, AReaL at cbff54d, NeMo RL at
// 7ea279a and ReaLHF at be75fce.
#pragma once

#include "models/constants.h"

namespace sim {

/// Why `framework` cannot launch an RPC of `type` with this execution, whatever the others are; else empty.
std::string_view why_not_launchable(Framework framework, RpcType type, const Execution& execution);

}  // namespace sim
