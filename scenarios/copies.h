// Which RPCs share a copy of a model's weights.
#pragma once

#include "scenarios/scenario.h"

namespace sim {

struct Copy {
  int model = 0;
  int first_rpc = 0;  ///< The copy is named after it, and a follower takes its `sync`.
  int owner = 0;      ///< The RPC that its memory is put down to: its train RPC, or else the first.
  int master = -1;  ///< The copy that the model's train RPC uses, perhaps this one; -1 if it is not trained.
  Offload offload;  ///< What all its RPCs agree to offload.
};

class Copies {
 public:
  Copies() = default;
  /// From the scenario's placement, which must be complete.
  explicit Copies(const Scenario& scenario);

  /// Among the RPCs that are `placed`, `alike(a, b)` says whether two of one model share a copy. Storage is
  /// reused.
  template <class Placed, class Alike, class OffloadOf>
  void assign(const Scenario& scenario, Placed placed, Alike alike, OffloadOf offload_of) {
    copies_.clear();
    copy_of_rpc_.resize(scenario.rpcs.size());
    master_of_model_.assign(scenario.models.size(), -1);
    for (int index = 0; index < std::ssize(copy_of_rpc_); ++index) {
      const Rpc& rpc = scenario.rpcs[index];
      int& copy = copy_of_rpc_[index] = -1;
      if (!placed(index)) continue;
      const auto shared = [&](const Copy& known) {
        return known.model == rpc.model && alike(known.first_rpc, index);
      };
      copy = static_cast<int>(std::find_if(copies_.begin(), copies_.end(), shared) - copies_.begin());
      if (copy == size())
        copies_.push_back({.model = rpc.model, .first_rpc = index, .owner = index, .offload = kOffloadAll});
      copies_[copy].offload &= offload_of(index);
      if (rpc.type != RpcType::train) continue;
      master_of_model_[rpc.model] = copy;
      copies_[copy].owner = index;
    }
    for (Copy& copy : copies_) copy.master = master_of_model_[copy.model];
  }

  int size() const { return static_cast<int>(copies_.size()); }
  const Copy& operator[](int copy) const { return copies_[copy]; }
  /// -1 for an RPC that is not placed, as a host RPC never is.
  int copy_of(int rpc) const { return copy_of_rpc_[rpc]; }
  bool is_follower(int copy) const { return copies_[copy].master >= 0 && copies_[copy].master != copy; }
  /// Whether a follower is named after `rpc`.
  bool names_follower(int rpc) const {
    return copy_of(rpc) >= 0 && is_follower(copy_of(rpc)) && copies_[copy_of(rpc)].first_rpc == rpc;
  }

 private:
  std::vector<Copy> copies_;
  std::vector<int> copy_of_rpc_;
  std::vector<int> master_of_model_;
};

/// Each RPC's placement, or null where it has none.
std::vector<const Execution*> placements_of(const Scenario& scenario);

}  // namespace sim
