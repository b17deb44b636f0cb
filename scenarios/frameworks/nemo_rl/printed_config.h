// The config that NeMo RL prints as it starts.
#pragma once

#include <optional>

#include "sim/base/document/node.h"

namespace sim::nemo_rl {

/// Gives nothing if the log has none. Throws InvalidInput if it is cut short.
std::optional<Node> find_printed_config(const std::shared_ptr<const Source>& log);

}  // namespace sim::nemo_rl
