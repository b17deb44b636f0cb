// What each framework's settings can express, from its source: verl at 1dda039, AReaL at cbff54d, NeMo RL at
// 7ea279a and ReaLHF at be75fce.
#pragma once

#include "scenarios/scenario.h"

namespace sim {

/// Why `framework` cannot launch an RPC of `type` with this execution, whatever the others are; else empty.
std::string_view why_not_launchable(Framework framework, RpcType type, const Execution& execution);

/// What a framework demands of two RPCs together. Each implies the one before.
enum class Tie : std::uint8_t { none, same_or_separate_meshes, same_mesh, same_copy };

/// Neither is a host RPC.
Tie tie_between(Framework framework, const Rpc& a, const Rpc& b);

/// Why the scenario's framework cannot launch its placement, which must be complete; else empty.
std::string why_not_launchable(const Scenario& scenario);

}  // namespace sim
