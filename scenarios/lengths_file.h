#pragma once

#include <optional>

#include "sim/base/document/diagnostics.h"

namespace sim {

inline constexpr std::size_t kMostObservedLengths = 1'500'000;

/// Observed lengths: one a line, or a column of a table cut by commas, semicolons or tabs. Titles, a header,
/// blank lines and # comments are passed over. Of several columns, `column` is read, or else the one headed
/// `usual_column`. Throws InvalidInput.
std::vector<int> parse_lengths(const std::shared_ptr<const Source>& source,
                               const std::optional<std::string>& column, const std::string& usual_column);

}  // namespace sim
