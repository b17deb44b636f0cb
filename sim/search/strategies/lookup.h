// These look up shapes and layouts among an RPC's candidates.
#pragma once

#include <algorithm>
#include <optional>

#include "sim/search/strategy.h"

namespace sim::search {

inline bool can_start_at(const Shape& shape, int device) {
  return std::binary_search(shape.first_devices.begin(), shape.first_devices.end(), device);
}

/// Returns the index of the first shape with more than so many devices.
inline int first_shape_above(const Candidates& rpc, int devices) {
  const auto is_no_larger = [&](const Shape& shape) { return shape.devices <= devices; };
  return static_cast<int>(std::partition_point(rpc.shapes.begin(), rpc.shapes.end(), is_no_larger) -
                          rpc.shapes.begin());
}

inline std::optional<int> find_shape(const Candidates& rpc, int first_device, int devices) {
  for (int shape = first_shape_above(rpc, devices) - 1; shape >= 0 && rpc.shapes[shape].devices == devices;
       --shape) {
    if (can_start_at(rpc.shapes[shape], first_device)) return shape;
  }
  return std::nullopt;
}

inline const Layout& layout_of(const Candidates& rpc, const Pick& pick) {
  return rpc.shapes[pick.shape].layouts[pick.layout];
}

/// Picks the fastest layout with which `rpc` would share the copy that `other` has picked. The variant is
/// left open.
inline std::optional<Pick> pick_sharing(const Candidates& rpc, const Candidates& other, const Pick& theirs) {
  const int devices = other.shapes[theirs.shape].devices;
  const int copy = layout_of(other, theirs).copy;
  for (int shape = first_shape_above(rpc, devices) - 1; shape >= 0 && rpc.shapes[shape].devices == devices;
       --shape) {
    if (!can_start_at(rpc.shapes[shape], theirs.first_device)) continue;
    const std::span<const Layout> layouts = rpc.shapes[shape].layouts;
    const auto found =
        std::find_if(layouts.begin(), layouts.end(), [&](const Layout& one) { return one.copy == copy; });
    if (found != layouts.end())
      return Pick{shape, theirs.first_device, static_cast<int>(found - layouts.begin())};
  }
  return std::nullopt;
}

}  // namespace sim::search
