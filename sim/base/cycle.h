#pragma once

#include <vector>

namespace sim {

/// A cycle among the vertices of `edges`, each of which leads to the next and the last to the first.
/// Empty if there is none.
std::vector<int> find_cycle(const std::vector<std::vector<int>>& edges);

}  // namespace sim
