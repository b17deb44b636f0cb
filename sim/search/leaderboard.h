#pragma once

#include "sim/search/space/space.h"

namespace sim::search {

struct ScoredPicks {
  Picks picks;
  Score score;
};

/// A leaderboard keeps the cheapest plans that fit and really differ. Of two that cost the same, the first
/// stays. The space must outlive it.
class Leaderboard {
 public:
  Leaderboard(const Space& space, int places) : space_(&space), places_(places) {}

  void offer(const Picks& picks, const Score& score) {
    if (score.fits() ? score.cost < cost_to_beat() : leaders_.empty() && is_nearer(score))
      admit(picks, score);
  }
  void merge(const Leaderboard& other);

  double cost_to_beat() const { return std::ssize(leaders_) < places_ ? kNever : leaders_.back().score.cost; }
  /// The cheapest comes first.
  std::span<const ScoredPicks> leaders() const { return leaders_; }
  /// Returns the first leader, or else the plan that overflows least, or else no picks.
  const ScoredPicks& best() const { return leaders_.empty() ? nearest_ : leaders_.front(); }

 private:
  bool is_nearer(const Score& score) const {
    return score.cost < kNever && (nearest_.picks.empty() || score.overflow < nearest_.score.overflow);
  }
  void admit(const Picks& picks, const Score& score);
  bool are_alike(const Picks& a, const Picks& b) const;

  const Space* space_;
  int places_;
  std::vector<ScoredPicks> leaders_;
  ScoredPicks nearest_;
};

}  // namespace sim::search
