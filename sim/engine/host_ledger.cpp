#include "sim/engine/host_ledger.h"

namespace sim {

void HostLedger::add_to_node(int node, const Pool& pool, Bytes bytes) {
  // Saturating, since a node may have a million devices.
  constexpr Bytes kMost(std::int64_t{1} << 61);
  current_ = {node, std::min(kMost, bytes + (node == current_.node ? current_.bytes : limits_.each_node))};
  if (pool.host_memory) current_.capacity = Bytes::nearest(limits_.usable_share * pool.host_memory->real());
  peak_ = std::max(peak_, current_.bytes);
  if (current_.capacity && (!tightest_ || current_.excess() > tightest_->excess())) tightest_ = current_;
}

void HostLedger::add(DeviceRun devices, Bytes each) {
  if (each == Bytes()) return;
  const Location first = cluster_->locate(devices.first);
  const Pool& pool = cluster_->pools[first.pool];
  const auto on = [&](int count) {
    return Bytes(count * std::min(each.count(), (std::int64_t{1} << 61) / count));
  };
  const int on_first_node = std::min(devices.size(), pool.devices_per_node - first.index_in_node);
  add_to_node(first.node, pool, on(on_first_node));
  // One whole node stands for all of them.
  const int whole_nodes = (devices.size() - on_first_node) / pool.devices_per_node;
  const int on_last_node = (devices.size() - on_first_node) % pool.devices_per_node;
  if (whole_nodes > 0) add_to_node(first.node + 1, pool, on(pool.devices_per_node));
  if (on_last_node > 0) add_to_node(first.node + 1 + whole_nodes, pool, on(on_last_node));
}

}  // namespace sim
