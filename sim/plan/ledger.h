// What a plan holds on each device. Devices are exclusive, so none of this needs a schedule.
#pragma once

#include "sim/engine/host_ledger.h"
#include "sim/plan/device_memory.h"

namespace sim {

Bytes total_of(const Holdings& holdings);

/// Walks the cluster in stretches of devices that hold the same, and is the DeviceMemory of each device in
/// the current stretch. It refers to the evaluator, and keeps its storage between walks.
class Ledger : private DeviceMemory {
 public:
  explicit Ledger(const Evaluator& evaluator) : DeviceMemory(evaluator) {}

  /// Goes to before the first stretch of the evaluator's plan.
  void restart();
  /// Returns false after the last stretch.
  bool next_stretch();

  DeviceRun devices() const { return devices_; }
  Bytes capacity() const { return capacity_; }
  using DeviceMemory::added_by;
  using DeviceMemory::added_total;
  using DeviceMemory::on_host;
  using DeviceMemory::peak;
  using DeviceMemory::reserved;
  using DeviceMemory::resident;
  using DeviceMemory::resident_total;
  using DeviceMemory::runs_here;
  using DeviceMemory::stage_of;

  /// The most by which the RAM of a node is overfull, or 0. It walks the whole cluster.
  Bytes host_excess();

 private:
  DeviceRun devices_;
  int pool_ = -1;
  int pool_end_ = 0;
  Bytes capacity_;
  std::vector<int> cursors_;  ///< By RPC: its first slab that has not ended.
};

}  // namespace sim
