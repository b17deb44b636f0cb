#pragma once

#include "sim/search/objective.h"
#include "sim/search/space/space.h"

namespace sim::search {

/// Finds partial plans that only rearrange another. It uses exact symmetries alone: a mirror image is not one
/// once costs are estimated, since it reverses the pipeline stages. The space must outlive it.
class Symmetry {
 public:
  Symmetry(const Space& space, Objective objective);

  /// Implements Worker::is_redundant.
  bool is_redundant(const Picks& partial, int rpc) const;

 private:
  /// A place is a shape and its first device.
  using Place = std::pair<int, int>;
  /// A permutation of the devices is stored as where it takes each place of each RPC.
  using Images = std::vector<std::map<Place, Place>>;

  bool positions_matter_only_by_overlap() const;
  void add_if_symmetric(const std::function<int(int device)>& permute);
  void find_permutations();
  int find_first_packed_rpc() const;
  bool leaves_a_gap(const Picks& partial, int rpc) const;

  const Space& space_;
  std::vector<Images> permutations_;
  /// From this RPC on, no later mesh can bridge two groups of nodes, so the groups may be packed to the left.
  int first_packed_rpc_;
};

}  // namespace sim::search
