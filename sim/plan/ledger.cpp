#include "sim/plan/ledger.h"

namespace sim {

Bytes total_of(const Holdings& holdings) {
  Bytes total;
  for (const Holding& holding : holdings) total += holding.bytes;
  return total;
}

void Ledger::restart() {
  prepare();
  devices_ = {};
  pool_ = -1;
  pool_end_ = 0;
  cursors_.assign(evaluator().plan().size(), 0);
}

/// A stretch ends where a pool ends, or where a slab of any RPC begins or ends.
bool Ledger::next_stretch() {
  const int first = devices_.end;
  if (first == pool_end_) {
    const std::vector<Pool>& pools = evaluator().scenario().cluster.pools;
    if (++pool_ == std::ssize(pools)) return false;
    pool_end_ += pools[pool_].devices();
    capacity_ = pools[pool_].device.memory;
  }
  int end = pool_end_;
  for (int rpc = 0; rpc < std::ssize(cursors_); ++rpc) {
    const CostedExecution* costed = evaluator().plan()[rpc].costed;
    const int offset = evaluator().plan()[rpc].first_device;
    if (costed == nullptr) continue;
    const int count = static_cast<int>(costed->slabs.size());
    int& cursor = cursors_[rpc];
    if (cursor < count && costed->slabs[cursor].devices.end + offset <= first) ++cursor;
    if (cursor == count) continue;
    const DeviceRun slab = costed->slabs[cursor].devices;
    end = std::min(end, offset + (slab.first + offset <= first ? slab.end : slab.first));
  }
  devices_ = {first, end};
  go_to(first);
  return true;
}

Bytes Ledger::host_excess() {
  const Cluster& cluster = evaluator().scenario().cluster;
  if (std::none_of(cluster.pools.begin(), cluster.pools.end(),
                   [](const Pool& pool) { return pool.host_memory.has_value(); }))
    return {};
  HostLedger hosts = evaluator().empty_host_ledger();
  for (restart(); next_stretch();) hosts.add(devices_, on_host());
  return hosts.tightest() ? std::max(Bytes(), hosts.tightest()->excess()) : Bytes();
}

}  // namespace sim
