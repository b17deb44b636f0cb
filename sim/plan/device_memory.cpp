#include "sim/plan/device_memory.h"

namespace sim {
namespace {

/// An estimated RPC brings only what it reads of an offloaded copy. A given cost has no such parts.
StaticParts parts_needed(TaskKind kind, const CostedExecution& costed) {
  if (kind == TaskKind::train || !costed.estimated) return kEveryPart;
  return kind == TaskKind::generate ? kWeightsAndPool : kWeights;
}

}  // namespace

struct DeviceMemory::Summing {
  Bytes total;

  void add(int /*rpc*/, MemoryKind /*kind*/, Bytes bytes) { total += bytes; }
  void add_static(const CopyHere& copy, StaticParts parts) { total += copy.slab->held_of(parts); }
  void add_active(const RpcHere& rpc) { total += rpc.slab->active; }
};

struct DeviceMemory::Listing {
  const DeviceMemory* memory = nullptr;
  Holdings holdings;

  void add(int rpc, MemoryKind kind, Bytes bytes) {
    if (bytes != Bytes()) holdings.push_back({rpc, kind, bytes});
  }
  void add_static(const CopyHere& copy, StaticParts parts) {
    if (copy.slab == &kElsewhere || parts.empty()) return;
    const auto has_the_slab = [&](const RpcHere& rpc) { return rpc.slab == copy.slab; };
    const Footprint& held =
        stage(*std::find_if(memory->rpcs_.begin(), memory->rpcs_.end(), has_the_slab)).held;
    for (const MemoryKind kind : kAllMemoryKinds) {
      if (parts.contains(static_part_of(kind)))
        add(memory->evaluator_.copies()[copy.index].owner, kind, held[kind]);
    }
  }
  void add_active(const RpcHere& rpc) {
    for (const MemoryKind kind : kAllMemoryKinds) add(rpc.index, kind, stage(rpc).active[kind]);
  }

  static const StageMemory& stage(const RpcHere& rpc) { return rpc.costed->cost.stages[rpc.slab->stage]; }
};

// The rules.

/// A device always holds what is not offloaded of each copy, and one process for each backend. That process
/// has the largest runtime among its RPCs.
void DeviceMemory::add_resident(auto& sink) const {
  for (const CopyHere& copy : copies_) sink.add_static(copy, copy.resident);
  if (!has_estimates_) return;
  std::array<const RpcHere*, names_of(Backend{}).size()> largest_of_backend{};
  for (const RpcHere& rpc : rpcs_) {
    if (!rpc.is_here() || !rpc.costed->estimated) continue;
    const RpcHere*& largest = largest_of_backend[static_cast<std::size_t>(rpc.costed->execution.backend)];
    if (largest == nullptr || rpc.costed->cost.runtime > largest->costed->cost.runtime) largest = &rpc;
  }
  for (const RpcHere* rpc : largest_of_backend) {
    if (rpc != nullptr)
      sink.add(evaluator_.copies()[rpc->copy->index].owner, MemoryKind::runtime, rpc->costed->cost.runtime);
  }
}

/// An RPC adds what it loads and its active memory. A sleeping engine's weights lie beside those, unless the
/// RPC runs between their last reader and their next sync.
void DeviceMemory::add_during(const RpcHere& rpc, auto& sink) const {
  sink.add_static(*rpc.copy, rpc.loaded);
  sink.add_active(rpc);
  for (const CopyHere* sleeper : sleepers_) {
    if (sleeper != rpc.copy && !evaluator_.step().between_uses[sleeper->index][rpc.index])
      sink.add_static(*sleeper, kWeights);
  }
}

/// A sync adds the offloaded weights of both its copies and its bucket, beside every sleeping engine's
/// weights.
void DeviceMemory::add_during(const SyncHere& sync, auto& sink) const {
  const CopyHere& master = *sync.trainer->copy;
  const CopyHere& follower = *sync.reader->copy;
  sink.add_static(master, master.for_sync);
  sink.add_static(follower, follower.for_sync);
  sink.add(sync.reader->index, MemoryKind::buffers, sync.bucket);
  for (const CopyHere* sleeper : sleepers_) {
    if (sleeper != &follower) sink.add_static(*sleeper, kWeights);
  }
}

/// Beside each backend's process, the host holds the larger of
///   while the job runs: what lives there, and the copies of what is offloaded;
///   while it starts: the model that is being loaded, and the weights of engines that are asleep already.
Bytes DeviceMemory::on_host() const {
  Bytes processes;
  Bytes running;
  Bytes starting;
  EnumSet<Backend> backends;
  for (const RpcHere& rpc : rpcs_) {
    if (!rpc.is_here()) continue;
    const RpcCost& cost = rpc.costed->cost;
    if (cost.estimated() && !backends.contains(rpc.costed->execution.backend)) {
      backends.insert(rpc.costed->execution.backend);
      processes += cost.process;
    }
    if (rpc.slab != rpc.copy->slab) continue;
    const HostMemory& host = cost.stages[rpc.slab->stage].host;
    const Residence& residence = evaluator_.residence(rpc.copy->index);
    const auto if_away = [&](StaticPart part, Bytes bytes) {
      return residence.away.contains(part) ? bytes : Bytes();
    };
    const Bytes weights = if_away(StaticPart::weights, host.weights);
    running += host.always + weights + if_away(StaticPart::gradients, host.gradients) +
               if_away(StaticPart::optimizer, host.optimizer);
    starting += host.loading + (cost.starts_first ? weights : Bytes());
  }
  return processes + std::max(running, starting);
}

/// PyTorch's counters see nothing of the runtime. Its cache grows until the device is full, and no further.
Bytes DeviceMemory::reserved(Bytes capacity) const {
  Bytes most = peak();
  for (const RpcHere& rpc : rpcs_) {
    if (!rpc.is_here()) continue;
    const Bytes cached = rpc.costed->cost.stages[rpc.slab->stage].cached;
    most = std::max(most, std::min(capacity, resident_total() + added_total(rpc.index) + cached));
  }
  for (const Holding& holding : resident()) {
    if (holding.kind == MemoryKind::runtime) most -= holding.bytes;
  }
  return most;
}

// The rules, applied to a plan and a device.

void DeviceMemory::prepare() {
  const Copies& copies = evaluator_.copies();
  const std::span<const PlanEntry> plan = evaluator_.plan();
  const std::vector<StepTask>& tasks = evaluator_.step().tasks;
  copies_.resize(copies.size());
  rpcs_.resize(plan.size());
  syncs_.resize(tasks.size() - plan.size());
  sleepers_.clear();
  has_estimates_ = false;
  for (int index = 0; CopyHere & copy : copies_) {
    const Residence& residence = evaluator_.residence(index);
    copy = {.index = index++, .resident = kEveryPart.without(residence.away), .for_sync = kWeights};
    copy.for_sync &= residence.away;
    if (residence.sleeps) sleepers_.push_back(&copy);
  }
  for (int index = 0; index < std::ssize(plan); ++index) {
    const CostedExecution* costed = plan[index].costed;
    RpcHere& rpc =
        rpcs_[index] = {.costed = costed, .first_device = plan[index].first_device, .index = index};
    if (costed == nullptr) continue;
    const int copy = copies.copy_of(index);
    rpc.copy = &copies_[copy];
    rpc.names_copy = copies[copy].first_rpc == index;
    rpc.loaded = parts_needed(tasks[index].kind, *costed).without(rpc.copy->resident);
    if (evaluator_.residence(copy).is_swapped_in) rpc.loaded = rpc.loaded.without(kWeights);
    has_estimates_ |= costed->estimated;
  }
  for (int task = static_cast<int>(plan.size()); SyncHere & sync : syncs_) {
    sync = {&rpcs_[tasks[task].rpc], &rpcs_[tasks[task].trainer], evaluator_.bucket(task)};
    ++task;
  }
}

/// `rank` counts devices from the mesh's first.
const Slab* DeviceMemory::slab_at(const CostedExecution& costed, int rank) {
  const Slab* slab = costed.slabs.data();
  if (costed.slabs.size() > 1) {
    slab = std::partition_point(slab, slab + costed.slabs.size() - 1,
                                [&](const Slab& one) { return one.devices.end <= rank; });
  }
  const bool is_inside =
      static_cast<unsigned>(rank - slab->devices.first) < static_cast<unsigned>(slab->devices.size());
  // A branch here would often be mispredicted.
  const std::array either{&kElsewhere, slab};
  return either[static_cast<std::size_t>(is_inside)];
}

void DeviceMemory::go_to(int device) {
  for (RpcHere& rpc : rpcs_) {
    if (rpc.costed == nullptr) continue;
    rpc.slab = slab_at(*rpc.costed, device - rpc.first_device);
    if (rpc.names_copy || rpc.slab->claim > rpc.copy->slab->claim) rpc.copy->slab = rpc.slab;
  }
}

bool DeviceMemory::runs_here(int task) const {
  return task < std::ssize(rpcs_) ? rpcs_[task].is_here() : syncs_[task - rpcs_.size()].is_here();
}

void DeviceMemory::add_during_task(int task, auto& sink) const {
  if (task < std::ssize(rpcs_)) {
    add_during(rpcs_[task], sink);
  } else {
    add_during(syncs_[task - rpcs_.size()], sink);
  }
}

Holdings DeviceMemory::resident() const {
  Listing listing{this};
  add_resident(listing);
  return listing.holdings;
}

Holdings DeviceMemory::added_by(int task) const {
  Listing listing{this};
  add_during_task(task, listing);
  return listing.holdings;
}

Bytes DeviceMemory::resident_total() const {
  Summing summing;
  add_resident(summing);
  return summing.total;
}

Bytes DeviceMemory::added_total(int task) const {
  Summing summing;
  add_during_task(task, summing);
  return summing.total;
}

Bytes DeviceMemory::peak() const {
  Bytes most_added;
  const auto consider = [&](const auto& task) {
    if (!task.is_here()) return;
    Summing summing;
    add_during(task, summing);
    most_added = std::max(most_added, summing.total);
  };
  for (const RpcHere& rpc : rpcs_) consider(rpc);
  for (const SyncHere& sync : syncs_) consider(sync);
  return resident_total() + most_added;
}

[[gnu::flatten]] Bytes DeviceMemory::peak_at(int device) {
  go_to(device);
  return peak();
}

}  // namespace sim
