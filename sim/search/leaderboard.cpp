#include "sim/search/leaderboard.h"

namespace sim::search {

/// Plans differ if other RPCs share devices, or if a generate or train RPC has another tp, pp, cp or ep, or a
/// mesh of another size class. An RPC with listed entries also differs by its copy and its time.
bool Leaderboard::are_alike(const Picks& a, const Picks& b) const {
  const auto outline = [&](int rpc, const Picks& picks) {
    const CostedExecution& costed = space_->costed(rpc, picks[rpc]);
    const Execution& e = costed.execution;
    if (space_->rpcs()[rpc].listed)
      return std::array<std::int64_t, 5>{costed.layout, costed.cost.duration.count()};
    if (space_->scenario().rpcs[space_->scenario_index(rpc)].type == RpcType::infer)
      return std::array<std::int64_t, 5>{};
    return std::array<std::int64_t, 5>{e.tp, e.pp, e.cp, e.ep, std::lround(2 * std::log2(e.mesh.size()))};
  };
  const auto overlap = [&](int rpc, int other, const Picks& picks) {
    return space_->mesh(rpc, picks[rpc].shape)
        .overlaps(space_->mesh(other, picks[other].shape),
                  picks[other].first_device - picks[rpc].first_device);
  };
  for (int rpc = 0; rpc < space_->size(); ++rpc) {
    if (outline(rpc, a) != outline(rpc, b)) return false;
    for (int other = 0; other < rpc; ++other) {
      if (overlap(rpc, other, a) != overlap(rpc, other, b)) return false;
    }
  }
  return true;
}

void Leaderboard::admit(const Picks& picks, const Score& score) {
  if (!score.fits()) {
    nearest_ = {picks, score};
    return;
  }
  const auto twin = std::find_if(leaders_.begin(), leaders_.end(),
                                 [&](const ScoredPicks& leader) { return are_alike(leader.picks, picks); });
  if (twin != leaders_.end()) {
    if (twin->score.cost <= score.cost) return;
    leaders_.erase(twin);
  }
  const auto dearer = std::find_if(leaders_.begin(), leaders_.end(),
                                   [&](const ScoredPicks& leader) { return leader.score.cost > score.cost; });
  leaders_.insert(dearer, {picks, score});
  if (std::ssize(leaders_) > places_) leaders_.pop_back();
}

void Leaderboard::merge(const Leaderboard& other) {
  offer(other.nearest_.picks, other.nearest_.score);
  for (const ScoredPicks& leader : other.leaders_) offer(leader.picks, leader.score);
}

}  // namespace sim::search
