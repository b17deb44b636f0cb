// The memory rules of docs/replay.md, each stated once. The Ledger lists by them, and the PeakFinder sums.
#pragma once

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

/// What the evaluator's plan holds on one device. Search visits a few devices for every plan, so prepare()
/// settles what depends on the plan alone. It refers to the evaluator, and keeps its storage between plans.
///
/// A rule tells a sink what is held: static parts of a copy, the active memory of an RPC, or plain bytes.
class DeviceMemory {
 public:
  explicit DeviceMemory(const Evaluator& evaluator) : evaluator_(evaluator) {}

  /// Call this after the evaluator has loaded a plan.
  void prepare();
  /// Makes `device` the one that the rest is about.
  void go_to(int device);

  /// The RPC's pipeline stage here, or -1 if it is not here.
  int stage_of(int rpc) const { return rpcs_[rpc].slab->stage; }
  bool runs_here(int task) const;

  Holdings resident() const;
  Bytes resident_total() const;
  /// The task must run here.
  Holdings added_by(int task) const;
  Bytes added_total(int task) const;
  /// Devices are exclusive, so  peak = resident + the most that one task adds.
  Bytes peak() const;
  /// Gives what PyTorch's peak reserved memory would read, summed over the processes.
  Bytes reserved(Bytes capacity) const;
  /// The RAM that the device takes up on its node.
  Bytes on_host() const;

  /// Does go_to() and peak() in one pass of inlined code.
  Bytes peak_at(int device);

 protected:
  const Evaluator& evaluator() const { return evaluator_; }

 private:
  struct Summing;
  struct Listing;

  /// An RPC that is elsewhere has this slab, so that sums need no branch.
  static constexpr Slab kElsewhere{.stage = -1};

  struct CopyHere {
    const Slab* slab = &kElsewhere;  ///< Its RPCs may differ in static memory, and the highest claim counts.
    int index = 0;
    StaticParts resident;
    StaticParts for_sync;
  };
  struct RpcHere {
    const Slab* slab = &kElsewhere;
    const CostedExecution* costed = nullptr;
    CopyHere* copy = nullptr;
    int first_device = 0;
    int index = 0;
    StaticParts loaded;
    bool names_copy = false;

    bool is_here() const { return slab != &kElsewhere; }
  };
  struct SyncHere {
    const RpcHere* reader = nullptr;
    const RpcHere* trainer = nullptr;
    Bytes bucket;

    bool is_here() const { return reader->is_here() || trainer->is_here(); }
  };

  static const Slab* slab_at(const CostedExecution& costed, int rank);
  void add_resident(auto& sink) const;
  void add_during(const RpcHere& rpc, auto& sink) const;
  void add_during(const SyncHere& sync, auto& sink) const;
  void add_during_task(int task, auto& sink) const;

  const Evaluator& evaluator_;
  std::vector<CopyHere> copies_;
  std::vector<RpcHere> rpcs_;
  std::vector<SyncHere> syncs_;  ///< These are the tasks after the RPCs.
  std::vector<const CopyHere*> sleepers_;
  bool has_estimates_ = false;
};

}  // namespace sim
