#pragma once

#include "sim/search/strategy.h"

namespace sim::search {

/// This is a depth-first branch and bound that can pause after any evaluation. The search must outlive it.
class BranchAndBound {
 public:
  explicit BranchAndBound(Search& search);

  /// Returns false once there is no more to do.
  bool run_round(std::int64_t evaluations);

 private:
  /// A walker visits its share of the tree, in which each RPC takes four levels.
  class Walker {
   public:
    Walker(const Search& search, int shared_rpc, int share, int shares);

    void walk(Worker& worker);
    bool is_done() const { return rpc_ < 0; }

   private:
    enum class Level : std::uint8_t { shape, place, layout, variant };

    const Shape& shape() const { return rpcs_[rpc_].shapes[plan_[rpc_].shape]; }
    bool next_shape();
    bool next_place();
    bool next_layout();
    bool next_variant();
    bool next_sibling();
    bool is_mine() const;
    void descend();
    void ascend();

    const Search& search_;
    std::span<const Candidates> rpcs_;
    int shared_rpc_;
    int share_;
    int shares_;
    Picks plan_;
    int rpc_ = 0;
    Level level_ = Level::shape;
    bool too_slow_ = false;  ///< The last sibling was too slow, so the slower ones after it are too.
    bool awaits_replay_ = false;
  };

  Search& search_;
  std::vector<Walker> walkers_;
};

}  // namespace sim::search
