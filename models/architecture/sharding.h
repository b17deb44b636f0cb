// Which part of a tensor a device holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <boost/container/static_vector.hpp>

#include "models/execution.h"

namespace sim {

/// The named axes of a mesh that split a tensor. `tp_cp` is both at once, as Ulysses splits heads.
enum class Axis : std::uint8_t { replicated, tp, tp_cp, ep, etp, attention_tp };
constexpr auto names_of(Axis /*tag*/) {
  return std::to_array<std::string_view>({"replicated", "tp", "tp x cp", "ep", "etp", "attention_tp"});
}

/// The size of each axis.
struct Grid {
  int tp = 1;
  int cp = 1;
  int ep = 1;
  int etp = 1;
  int attention_tp = 1;

  /// An engine has no separate expert grid: what ep leaves of its tp ranks splits each expert.
  static Grid of(const Execution& execution);
  int size(Axis axis) const;
};

/// What happens to a dimension that its axis does not divide.
enum class Uneven : std::uint8_t {
  refuse,
  duplicate,  ///< Allowed if the dimension divides the axis: several devices hold the same unit.
  pad,
};

/// `count` units that are never cut, each of `width` elements: 28 heads of 128, say.
struct Dimension {
  std::string_view units;
  int count = 1;
  int width = 1;
  Axis axis = Axis::replicated;
  Uneven uneven = Uneven::refuse;
  int pad_to = 1;  ///< A padded dimension holds a multiple of so many units on each device.

  double whole() const { return 1.0 * count * width; }
  double local(const Grid& grid) const;
  /// How many different slices the devices hold.
  int slices(const Grid& grid) const { return std::min(count, grid.size(axis)); }
  bool splits_over(int ways) const;
};

/// A tensor's shape together with its sharding spec.
struct Tensor {
  boost::container::static_vector<Dimension, 3> dimensions;

  double whole_elements() const;
  double local_elements(const Grid& grid) const;
  /// Whether every mesh axis splits at most one dimension.
  bool uses_each_axis_once() const;
  /// The first dimension that `grid` cannot split.
  std::optional<Dimension> misfit(const Grid& grid) const;
};

}  // namespace sim
