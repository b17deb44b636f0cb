#include "sim/plan/peak_finder.h"

namespace sim {
namespace {

constexpr Slab kElsewhere{.stage = -1};
constexpr int kAnySync = -1;

constexpr auto kPartMasks = [] {
  std::array<std::array<std::int64_t, kStaticParts>, 1 << kStaticParts> masks{};
  for (std::size_t bits = 0; bits < masks.size(); ++bits) {
    for (std::size_t part = 0; part < kStaticParts; ++part)
      masks[bits][part] = -static_cast<std::int64_t>((bits >> part) & 1);
  }
  return masks;
}();

std::int64_t masked_sum(const Slab& slab, const std::array<std::int64_t, kStaticParts>& mask) {
  return (slab.held[0].count() & mask[0]) + (slab.held[1].count() & mask[1]) +
         (slab.held[2].count() & mask[2]) + (slab.held[3].count() & mask[3]);
}

/// `rank` counts devices from the mesh's first.
const Slab* slab_at(const Option& option, int rank) {
  const Slab* slab = option.slabs.data();
  if (option.slabs.size() > 1) {
    slab = std::partition_point(slab, slab + option.slabs.size() - 1,
                                [&](const Slab& one) { return one.devices.end <= rank; });
  }
  const bool is_inside =
      static_cast<unsigned>(rank - slab->devices.first) < static_cast<unsigned>(slab->devices.size());
  const std::array either{&kElsewhere, slab};
  return either[static_cast<std::size_t>(is_inside)];
}

}  // namespace

void PeakFinder::prepare() {
  const Copies& copies = evaluator_.copies();
  const std::span<const Choice> plan = evaluator_.plan();
  rows_.clear();
  sleepers_.clear();
  copies_.resize(copies.size());
  has_estimates_ = offloads_ = false;
  for (int rpc = 0; rpc < std::ssize(plan); ++rpc) {
    const Option* option = plan[rpc].option;
    if (option == nullptr) continue;
    const int copy = copies.copy_of(rpc);
    const Residence& residence = evaluator_.residence(copy);
    const bool names_copy = copies[copy].first_rpc == rpc;
    StaticParts loaded = parts_needed(evaluator_.step().tasks[rpc].kind, *option);
    loaded &= residence.away;
    rows_.push_back({option, plan[rpc].first_device, copy, rpc, names_copy,
                     &kPartMasks[names_copy ? kEveryPart.without(residence.away).bits() : 0],
                     &kPartMasks[loaded.bits()]});
    copies_[copy].weights_away = kPartMasks[residence.away.bits()][0];
    if (names_copy && residence.sleeps) sleepers_.push_back(copy);
    has_estimates_ |= option->estimated;
    offloads_ |= !residence.away.empty();
  }
}

std::int64_t PeakFinder::runtime_here() const {
  std::array<std::int64_t, names_of(Backend{}).size()> by_backend{};
  for (const Row& row : rows_) {
    if (row.here->stage >= 0 && row.option->estimated)
      by_backend[static_cast<std::size_t>(row.option->execution.backend)] = row.option->cost.runtime.count();
  }
  return std::accumulate(by_backend.begin(), by_backend.end(), std::int64_t{0});
}

std::int64_t PeakFinder::sleeping_weights(int own_copy, int task) const {
  std::int64_t bytes = 0;
  for (const int copy : sleepers_) {
    if (copy != own_copy && (task == kAnySync || !evaluator_.step().between_uses[copy][task]))
      bytes += copies_[copy].largest->held[0].count();
  }
  return bytes;
}

[[gnu::flatten]] std::int64_t PeakFinder::peak_at(int device) {
  for (Row& row : rows_) {
    row.here = slab_at(*row.option, device - row.first_device);
    const Slab*& largest = copies_[row.copy].largest;
    if (row.names_copy || row.here->all_held > largest->all_held) largest = row.here;
  }
  std::int64_t resident = has_estimates_ ? runtime_here() : 0;
  std::int64_t most_added = 0;
  for (const Row& row : rows_) {
    const Slab& largest = *copies_[row.copy].largest;
    resident +=
        offloads_ ? masked_sum(largest, *row.resident) : largest.all_held.count() & row.resident->front();
    std::int64_t added = row.here->active.count() + (offloads_ ? masked_sum(largest, *row.loaded) : 0);
    if (!sleepers_.empty() && row.here->stage >= 0) added += sleeping_weights(row.copy, row.rpc);
    most_added = std::max(most_added, added);
  }
  const std::vector<StepTask>& tasks = evaluator_.step().tasks;
  for (int task = static_cast<int>(evaluator_.plan().size());
       task < std::ssize(tasks) && (offloads_ || has_estimates_); ++task) {
    const int own = evaluator_.copies().copy_of(tasks[task].rpc);
    const CopyHere& follower = copies_[own];
    const CopyHere& master = copies_[evaluator_.copies()[own].master];
    if (follower.largest->stage < 0 && master.largest->stage < 0) continue;
    most_added = std::max(most_added, (follower.largest->held[0].count() & follower.weights_away) +
                                          (master.largest->held[0].count() & master.weights_away) +
                                          evaluator_.bucket(task).count() + sleeping_weights(own, kAnySync));
  }
  return resident + most_added;
}

Bytes PeakFinder::worst_excess(double margin) {
  prepare();
  const Cluster& cluster = evaluator_.scenario().cluster;
  std::int64_t worst = -Bytes::kLargest;
  for (const Row& row : rows_) {
    const Bytes capacity =
        (cluster.pools.size() == 1 ? cluster.pools.front() : cluster.pool_of(row.first_device)).device.memory;
    const std::int64_t room = capacity.count() - static_cast<std::int64_t>(margin * capacity.real());
    // The other RPCs of a copy begin no slab of their own, unless the first has a given cost.
    if (!row.names_copy &&
        row.option->slabs.size() ==
            evaluator_.plan()[evaluator_.copies()[row.copy].first_rpc].option->slabs.size())
      continue;
    for (const Slab& slab : row.option->slabs)
      worst = std::max(worst, peak_at(row.first_device + slab.devices.first) - room);
  }
  return Bytes(worst);
}

}  // namespace sim
