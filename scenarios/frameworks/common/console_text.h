// What a job printed.
#pragma once

#include "sim/base/document/node.h"

namespace sim {

/// As decode_source, but a log's colour codes, other control characters and broken bytes are dropped.
std::shared_ptr<const Source> decode_console_text(std::string name, std::string bytes,
                                                  std::string folder = "");

/// The Python dict or list that begins at `offset`. On later lines, whatever stood before it on its first,
/// such as Ray's
/// "(TaskRunner pid=1) ", is passed over, and so are the lines of other processes. Throws InvalidInput.
Node parse_printed_value(const std::shared_ptr<const Source>& source, std::size_t offset);

}  // namespace sim
