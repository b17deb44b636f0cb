// What a job printed.
#pragma once

#include "sim/base/document/node.h"

namespace sim {

/// As decode_source, but a log's colour codes, other control characters and broken bytes are dropped.
std::shared_ptr<const Source> decode_console_text(std::string name, std::string bytes,
                                                  std::string folder = "");

/// The Python dict or list that begins at `offset`. If a prefix of Ray's, such as "(TaskRunner pid=1)",
/// stands before it, only that process's output counts. Within what pprint wrote of a dict, all other output
/// is passed over, even on the same line. Throws InvalidInput.
Node parse_printed_value(const std::shared_ptr<const Source>& source, std::size_t offset);

/// Gives the JSON that one process printed from `offset` on, as transformers prints a model's config, without
/// the other output between its lines. It is empty if that never ends.
std::string printed_json(const std::shared_ptr<const Source>& source, std::size_t offset);

}  // namespace sim
