// The random changes that annealing makes to a plan.
#pragma once

#include "sim/search/strategy.h"

namespace sim::search {

/// It refers to its arguments. The plan is complete before a move.
class Moves {
 public:
  Moves(const Search& search, Worker& worker, Picks& plan)
      : search_(search), rpcs_(search.rpcs()), worker_(worker), plan_(plan) {}

  /// One move of a random kind, which may leave variants open. False if it leads nowhere.
  bool make_any();
  /// Gives each open pick a variant and an offload, guided by those that it had `before`.
  void close_picks(const Picks& before);
  /// A random step toward less memory, more often on an RPC that has changed since `before`.
  bool save_memory(const Picks& before);

 private:
  /// A scattered mesh is taken for as many consecutive devices.
  struct Range {
    int first = 0;
    int end = 0;

    int size() const { return end - first; }
    bool operator==(const Range&) const = default;
  };

  bool chance(double probability) { return worker_.uniform() < probability; }
  int any_rpc() { return worker_.below(rpcs_.size()); }
  int mesh_owner(int rpc) const { return rpcs_[rpc].mesh_leader < 0 ? rpc : rpcs_[rpc].mesh_leader; }
  /// From 0, small values most often.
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
