// The counts of sequences that a micro-batch may hold.
#pragma once

#include "models/execution.h"
#include "models/layout_rules.h"
#include "models/workload/workload.h"

namespace sim {

/// Gives the sequences that the replicas share in one optimizer step, or in the one pass of another RPC.
inline std::int64_t sequences_a_step(const Workload& workload, RpcType type) {
  return workload.sequences() / (type == RpcType::train ? workload.minibatches : 1);
}

/// The values of `micro_batch` that the rules leave to one layout, whose dp divides the step's sequences.
class MicroBatchSizes {
 public:
  MicroBatchSizes(const Execution& execution, RpcType type, const Workload& workload,
                  const LayoutRules& rules);

  /// Gives the sequences of one replica in a step.
  int share() const { return share_; }
  /// Gives the sequences that a size must divide, where the rule is of that kind.
  int dividend() const { return dividend_; }
  int count_at(int size) const { return static_cast<int>(divide_rounding_up(share_, size)); }

  bool meets_rule(int size) const;
  bool fills_groups(int size) const { return count_at(size) % group_ == 0; }
  bool allows(int size) const { return meets_rule(size) && fills_groups(size); }

  // These give the nearest allowed size on one side of `size`, if there is one.
  std::optional<int> below(int size) const;
  std::optional<int> above(int size) const;
  /// Gives the allowed size above `size` that is nearest to twice as much.
  std::optional<int> about_twice(int size) const;

 private:
  MicroBatchRule rule_;
  int dp_;
  int share_;
  int dividend_;
  int group_;  ///< The count of micro-batches must be a multiple of this.
};

}  // namespace sim
