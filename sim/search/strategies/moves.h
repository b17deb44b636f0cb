// Moves are the random changes that annealing makes to a plan.
#pragma once

#include "sim/search/strategy.h"

namespace sim::search {

/// Its arguments must outlive it. The plan must be complete before a move.
class Moves {
 public:
  Moves(const Search& search, Worker& worker, Picks& plan)
      : search_(search), rpcs_(search.rpcs()), worker_(worker), plan_(plan) {}

  /// Makes one move of a random kind, which may leave variants open. Returns false if the move is impossible.
  bool make_any();
  /// Gives each open pick a variant and an offload, guided by those that it had `before`.
  void close_picks(const Picks& before);
  /// Makes a random change that saves memory, more often to an RPC that has changed since `before`.
  bool save_memory(const Picks& before);

 private:
  /// A scattered mesh is treated as the same number of consecutive devices.
  struct Range {
    int first = 0;
    int end = 0;

    int size() const { return end - first; }
    bool operator==(const Range&) const = default;
  };

  bool chance(double probability) { return worker_.uniform() < probability; }
  int any_rpc() { return worker_.below(rpcs_.size()); }
  int mesh_owner(int rpc) const { return rpcs_[rpc].mesh_leader < 0 ? rpc : rpcs_[rpc].mesh_leader; }
  /// Draws a number from 0 up, the small ones most often.
  int small_number();
  Range range_of(int rpc) const;
  Range range_of_all() const;
  Range any_range();
  bool place_within(int rpc, Range range);
  void bring_model_along(int rpc, double probability);
  bool follow_leaders();

  bool change_variant(int rpc);
  bool change_offload(int rpc);
  bool change_layout(int rpc);
  bool join_copy(int rpc);
  bool relocate(int rpc);
  bool relocate_model(int rpc);
  bool move_edge(int rpc, bool with_neighbours);
  bool resize(int rpc) { return move_edge(rpc, false); }
  bool shift_boundary(int rpc) { return move_edge(rpc, true); }
  bool deal_to_stage(int rpc);
  bool split_off(int rpc);
  bool gather(int rpc);
  bool redraw(int rpc);

  const Search& search_;
  std::span<const Candidates> rpcs_;
  Worker& worker_;
  Picks& plan_;
  std::vector<int> members_;
};

}  // namespace sim::search
