#include "sim/plan/ledger.h"

namespace sim {
namespace {

struct Summing {
  Bytes total;

  void add(int /*rpc*/, MemoryKind /*kind*/, Bytes bytes) { total += bytes; }
  void add_static(int /*rpc*/, const Option& /*option*/, const Slab& slab, StaticParts parts) {
    total += slab.held_of(parts);
  }
  void add_active(int /*rpc*/, const Option& /*option*/, const Slab& slab) { total += slab.active; }
};

struct Listing {
  Holdings holdings;

  void add(int rpc, MemoryKind kind, Bytes bytes) {
    if (bytes != Bytes()) holdings.push_back({rpc, kind, bytes});
  }
  void add_static(int rpc, const Option& option, const Slab& slab, StaticParts parts) {
    for (const MemoryKind kind : kAllMemoryKinds) {
      if (parts.contains(static_part_of(kind))) add(rpc, kind, option.cost.stages[slab.stage].held[kind]);
    }
  }
  void add_active(int rpc, const Option& option, const Slab& slab) {
    for (const MemoryKind kind : kAllMemoryKinds) add(rpc, kind, option.cost.stages[slab.stage].active[kind]);
  }
};

}  // namespace

Bytes total_of(const Holdings& holdings) {
  Bytes total;
  for (const Holding& holding : holdings) total += holding.bytes;
  return total;
}

void Ledger::restart() {
  devices_ = {};
  pool_ = -1;
  pool_end_ = 0;
  cursors_.assign(evaluator_.plan().size(), 0);
  slabs_.resize(cursors_.size());
}

bool Ledger::next_stretch() {
  const int first = devices_.end;
  if (first == pool_end_) {
    const std::vector<Pool>& pools = evaluator_.scenario().cluster.pools;
    if (++pool_ == std::ssize(pools)) return false;
    pool_end_ += pools[pool_].devices();
    capacity_ = pools[pool_].device.memory;
  }
  int end = pool_end_;
  for (int rpc = 0; rpc < std::ssize(slabs_); ++rpc) {
    const Option* option = evaluator_.plan()[rpc].option;
    const int offset = evaluator_.plan()[rpc].first_device;
    slabs_[rpc] = nullptr;
    if (option == nullptr) continue;
    const int count = static_cast<int>(option->slabs.size());
    int& cursor = cursors_[rpc];
    if (cursor < count && option->slabs[cursor].devices.end + offset <= first) ++cursor;
    if (cursor == count) continue;
    const Slab& slab = option->slabs[cursor];
    const bool here = slab.devices.first + offset <= first;
    if (here) slabs_[rpc] = &slab;
    end = std::min(end, offset + (here ? slab.devices.end : slab.devices.first));
  }
  devices_ = {first, end};
  find_largest_statics();
  return true;
}

void Ledger::find_largest_statics() {
  const Copies& copies = evaluator_.copies();
  largest_static_.assign(copies.size(), -1);
  for (int rpc = 0; rpc < std::ssize(slabs_); ++rpc) {
    if (slabs_[rpc] == nullptr) continue;
    int& largest = largest_static_[copies.copy_of(rpc)];
    if (largest < 0 || slabs_[rpc]->all_held > slabs_[largest]->all_held) largest = rpc;
  }
}

bool Ledger::runs_here(int task) const {
  const StepTask& running = evaluator_.step().tasks[task];
  return slabs_[running.rpc] != nullptr || (running.is_sync() && slabs_[running.trainer] != nullptr);
}

template <class Sink>
void Ledger::list_resident(Sink& sink) const {
  const std::span<const Choice> plan = evaluator_.plan();
  const Copies& copies = evaluator_.copies();
  for (int copy = 0; copy < copies.size(); ++copy) {
    const int largest = largest_static_[copy];
    if (largest >= 0)
      sink.add_static(copies[copy].owner, *plan[largest].option, *slabs_[largest],
                      kEveryPart.without(evaluator_.residence(copy).away));
  }
  // The RPCs of one backend share a process.
  EnumSet<Backend> running;
  for (int rpc = 0; rpc < std::ssize(slabs_); ++rpc) {
    if (slabs_[rpc] == nullptr) continue;
    const Option& option = *plan[rpc].option;
    if (!option.cost.estimated() || running.contains(option.execution.backend)) continue;
    running.insert(option.execution.backend);
    sink.add(copies[copies.copy_of(rpc)].owner, MemoryKind::runtime, option.cost.runtime);
  }
}

template <class Sink>
void Ledger::list_added(int task, Sink& sink) const {
  const std::span<const Choice> plan = evaluator_.plan();
  const Copies& copies = evaluator_.copies();
  const auto load = [&](int copy, StaticParts parts) {
    parts &= evaluator_.residence(copy).away;
    const int largest = largest_static_[copy];
    if (largest >= 0 && !parts.empty())
      sink.add_static(copies[copy].owner, *plan[largest].option, *slabs_[largest], parts);
  };
  const StepTask& running = evaluator_.step().tasks[task];
  const int own = copies.copy_of(running.rpc);
  if (running.is_sync()) {
    load(copies[own].master, kWeights);
    load(own, kWeights);
    sink.add(running.rpc, MemoryKind::buffers, evaluator_.bucket(task));
  } else {
    load(own, parts_needed(running.kind, *plan[task].option));
    sink.add_active(task, *plan[task].option, *slabs_[task]);
  }
  for (int copy = 0; copy < copies.size(); ++copy) {
    if (copy == own || !evaluator_.residence(copy).sleeps) continue;
    if (running.is_sync() || !evaluator_.step().between_uses[copy][task]) load(copy, kWeights);
  }
}

Holdings Ledger::resident() const {
  Listing listing;
  list_resident(listing);
  return listing.holdings;
}

Holdings Ledger::added_by(int task) const {
  Listing listing;
  list_added(task, listing);
  return listing.holdings;
}

Bytes Ledger::resident_total() const {
  Summing summing;
  list_resident(summing);
  return summing.total;
}

Bytes Ledger::added_total(int task) const {
  Summing summing;
  list_added(task, summing);
  return summing.total;
}

Bytes Ledger::peak() const {
  Bytes most_added;
  for (int task = 0; task < std::ssize(evaluator_.step().tasks); ++task) {
    if (runs_here(task)) most_added = std::max(most_added, added_total(task));
  }
  return resident_total() + most_added;
}

Bytes Ledger::on_host() const {
  Bytes bytes;
  for (int copy = 0; copy < std::ssize(largest_static_); ++copy) {
    if (largest_static_[copy] < 0) continue;
    const Residence& residence = evaluator_.residence(copy);
    const StaticParts dropped = residence.drops_weights ? kWeightsAndPool : StaticParts{StaticPart::pool};
    bytes += slabs_[largest_static_[copy]]->held_of(residence.away.without(dropped));
  }
  for (const Slab* slab : slabs_) {
    if (slab != nullptr) bytes += slab->on_host;
  }
  return bytes;
}

Bytes Ledger::host_excess() {
  const Cluster& cluster = evaluator_.scenario().cluster;
  if (std::none_of(cluster.pools.begin(), cluster.pools.end(),
                   [](const Pool& pool) { return pool.host_memory.has_value(); }))
    return {};
  HostLedger hosts(cluster);
  for (restart(); next_stretch();) hosts.add(devices_, on_host());
  return hosts.tightest() ? std::max(Bytes(), hosts.tightest()->excess()) : Bytes();
}

}  // namespace sim
