#include "sim/base/cycle.h"

#include <algorithm>

namespace sim {

std::vector<int> find_cycle(const std::vector<std::vector<int>>& edges) {
  std::vector<std::size_t> edges_followed(edges.size(), 0);
  std::vector<bool> on_path(edges.size(), false);
  std::vector<int> path;
  for (int root = 0; root < std::ssize(edges); ++root) {
    path = {root};
    while (!path.empty()) {
      const int vertex = path.back();
      on_path[vertex] = edges_followed[vertex] < edges[vertex].size();
      if (!on_path[vertex]) {
        path.pop_back();
        continue;
      }
      const int next = edges[vertex][edges_followed[vertex]++];
      if (on_path[next]) return {std::find(path.begin(), path.end(), next), path.end()};
      path.push_back(next);
    }
  }
  return {};
}

}  // namespace sim
