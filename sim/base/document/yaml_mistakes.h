// Names the slips that people make in YAML and JSON, which yaml-cpp misreads or reports by their effects.
#pragma once

#include <string_view>

#include "sim/base/document/diagnostics.h"

namespace sim {

/// YAML would take a // or /* comment for part of the key or value beside it. Throws InvalidInput.
void refuse_comment_in_json(const std::shared_ptr<const Source>& source);
/// Throws InvalidInput if byte `offset` is the first of its line after indentation that has a tab.
void refuse_tab_before(const std::shared_ptr<const Source>& source, std::size_t offset);
/// Throws InvalidInput if a no-break space stands for YAML's own in the plain scalar at byte `offset`.
void refuse_no_break_space(const std::shared_ptr<const Source>& source, std::size_t offset,
                           std::string_view scalar);
/// Gives the likely cause of what yaml-cpp reported at `position`, which is byte `offset` of its source.
InvalidInput explain_yaml_error(const Position& position, std::size_t offset, const std::string& message);

}  // namespace sim
