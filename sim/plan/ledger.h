// What a plan holds on each device. Devices are exclusive, so none of this needs a schedule.
#pragma once

#include "sim/engine/host_ledger.h"
#include "sim/plan/evaluator.h"

namespace sim {

/// Bytes on one device, and the RPC that they belong to.
struct Holding {
  int rpc = 0;
  MemoryKind kind = MemoryKind::weights;
  Bytes bytes;

  auto operator<=>(const Holding&) const = default;
};
using Holdings = std::vector<Holding>;

Bytes total_of(const Holdings& holdings);

/// Walks the cluster in stretches of devices whose ledgers are alike. It refers to the evaluator, whose
/// loaded plan it describes, and keeps its storage between walks.
class Ledger {
 public:
  explicit Ledger(const Evaluator& evaluator) : evaluator_(evaluator) {}

  /// Goes to before the first stretch.
  void restart();
  /// False after the last stretch.
  bool next_stretch();

  DeviceRun devices() const { return devices_; }
  Bytes capacity() const { return capacity_; }
  /// The RPC's pipeline stage here, or -1 if it is not here.
  int stage_of(int rpc) const { return slabs_[rpc] == nullptr ? -1 : slabs_[rpc]->stage; }
  bool runs_here(int task) const;

  Holdings resident() const;
  /// Only for a task that runs here.
  Holdings added_by(int task) const;
  // The same rules, summed without listing.
  Bytes resident_total() const;
  Bytes added_total(int task) const;
  /// The resident memory and the most that one instance adds.
  Bytes peak() const;
  /// For each device here.
  Bytes on_host() const;

  /// The most by which the RAM of a node is overfull, or 0. It walks the whole cluster.
  Bytes host_excess();

 private:
  template <class Sink>
  void list_resident(Sink& sink) const;
  template <class Sink>
  void list_added(int task, Sink& sink) const;
  void find_largest_statics();

  const Evaluator& evaluator_;
  DeviceRun devices_;
  int pool_ = -1;
  int pool_end_ = 0;
  Bytes capacity_;
  std::vector<int> cursors_;        ///< By RPC: its first slab that has not ended.
  std::vector<const Slab*> slabs_;  ///< By RPC: its slab here, if any.
  std::vector<int>
      largest_static_;  ///< By copy: the RPC whose static memory it has, or -1 if it is not here.
};

}  // namespace sim
