// Chooses a replica for each turn, and knows which replicas have work.
#pragma once

#include <set>
#include <utility>

#include "models/execution.h"

namespace sim {

class Router {
 public:
  /// A batch has so many `samples`.
  Router(Routing routing, int replicas, std::int64_t samples)
      : routing_(routing), samples_(samples), loads_(replicas) {
    for (int replica = 0; replica < replicas && routing == Routing::least_loaded; ++replica)
      by_load_.emplace(0, replica);
  }

  /// `last` is the replica of the sample's last turn, or -1. Only round robin moves an episode.
  int choose(int sample, int last) {
    const auto replicas = static_cast<int>(loads_.size());
    if (routing_ == Routing::round_robin) return std::exchange(next_, (next_ + 1) % replicas);
    if (last >= 0) return last;
    return routing_ == Routing::split ? static_cast<int>(sample % samples_ * replicas / samples_)
                                      : by_load_.begin()->second;
  }

  /// A replica's load is its turns under way.
  void change_load(int replica, int by) {
    int& load = loads_[replica];
    busy_ += static_cast<int>(load + by > 0) - static_cast<int>(load > 0);
    if (auto entry = by_load_.extract({load, replica})) {
      entry.value().first += by;
      by_load_.insert(std::move(entry));
    }
    load += by;
  }

  double busy_share() const { return busy_ / static_cast<double>(loads_.size()); }

 private:
  Routing routing_;
  std::int64_t samples_;
  std::vector<int> loads_;
  std::set<std::pair<int, int>> by_load_;  ///< Only least_loaded needs it.
  int next_ = 0;
  int busy_ = 0;
};

}  // namespace sim
