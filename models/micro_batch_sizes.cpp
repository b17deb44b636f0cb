#include "models/micro_batch_sizes.h"

#include <algorithm>

namespace sim {

MicroBatchSizes::MicroBatchSizes(const Execution& execution, RpcType type, const Workload& workload,
                                 const LayoutRules& rules)
    : rule_(rules.micro_batch),
      dp_(execution.dp),
      share_(static_cast<int>(sequences_a_step(workload, type) / dp_)),
      dividend_(rule_ == MicroBatchRule::divides_batch ? static_cast<int>(workload.sequences() / dp_)
                                                       : share_),
      group_(rules.interleaves_whole_groups && execution.vpp > 1 ? execution.pp : 1) {}

bool MicroBatchSizes::meets_rule(int size) const {
  switch (rule_) {
    case MicroBatchRule::divides_batch:
    case MicroBatchRule::divides_step: return dividend_ % size == 0;
    case MicroBatchRule::equal_counts: return divide_rounding_up(std::int64_t{share_} * dp_, size) % dp_ == 0;
    case MicroBatchRule::any_size: break;
  }
  return true;
}

std::optional<int> MicroBatchSizes::below(int size) const {
  for (int smaller = std::min(size - 1, dividend_); smaller >= 1; --smaller) {
    if (allows(smaller)) return smaller;
  }
  return std::nullopt;
}

std::optional<int> MicroBatchSizes::above(int size) const {
  for (int larger = size + 1; larger <= dividend_; ++larger) {
    if (allows(larger)) return larger;
  }
  return std::nullopt;
}

std::optional<int> MicroBatchSizes::about_twice(int size) const {
  const int twice = 2 * size;
  if (allows(twice)) return twice;
  const std::optional<int> smaller = below(twice);
  const std::optional<int> larger = above(twice);
  if (!smaller || *smaller <= size) return larger;
  return larger && 1.0 * *larger / twice < 1.0 * twice / *smaller ? larger : smaller;
}

}  // namespace sim
