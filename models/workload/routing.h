// Deals a step's requests to the replicas of an engine, and picks the few replicas of a few draws that are
// worth simulating. The picks depend on the lengths alone, so a time stays smooth in every speed.
#pragma once

#include <vector>

#include <boost/container/static_vector.hpp>

#include "models/execution.h"
#include "models/workload/sequences.h"

namespace sim {

/// The sequences of one replica are first, first + stride, and so on up to `end`.
struct Route {
  int first = 0;
  int end = 0;
  int stride = 1;
};

Route route_of(int replica, int replicas, int sequences, Routing routing);

/// One of a Sequences' many draws, which stands for those that are about as slow.
struct PickedDraw {
  static constexpr int kMostSuspects = 4;

  int draw = 0;
  double share = 1;  ///< It stands for this share of all draws,
  double scale = 1;  ///< which take so many times as long as it does.
  /// The routes of the replicas that may be its slowest, the likeliest first.
  boost::container::static_vector<Route, kMostSuspects> suspects;
  Route ordinary;  ///< This replica has the median work.
};

struct PickedDraws {
  std::vector<PickedDraw> draws;
  /// All draws deviate so many times more from their mean than the picked ones do.
  double widening = 1;
};

PickedDraws pick_draws(const Sequences& sequences, int replicas, Routing routing);

}  // namespace sim
