#include "sim/plan/sync_costs.h"

#include "models/estimate.h"
#include "models/zero.h"

namespace sim {
namespace {

constexpr std::size_t kMostSyncsKept = 1 << 18;

}  // namespace

std::optional<SyncCost> SyncCosts::estimate(int model, const Execution& source,
                                            const Execution& destination) const {
  const ModelShape& shape = scenario_.models[model].shape;
  const auto splits = [&](const Execution& execution) {
    return !layers_per_virtual_stage(execution, shape.layers).empty();
  };
  if (!shape.known() || !splits(source) || !splits(destination)) return std::nullopt;
  return estimate_sync(costing_.setup(model, RpcType::infer, source),
                       costing_.setup(model, RpcType::infer, destination));
}

/// Scale-up domains of one pool are alike, so whole ones before and between the two meshes are left out.
SyncKey SyncCosts::key_of(const PlanEntry& source, const PlanEntry& destination) const {
  const auto layout_of = [](const CostedExecution& costed) {
    const Execution& execution = costed.execution;
    int key = costed.layout;
    for (const bool differs :
         {ZeroSharding(execution).shards_weights(), ZeroSharding(execution).shards_optimizer(),
          execution.fsdp_version == 1, execution.fsdp_version == 2, execution.cpu_optimizer,
          execution.master_precision == StatePrecision::bf16})
      key = 2 * key + static_cast<int>(differs);
    return key;
  };
  SyncKey key{layout_of(*source.costed), layout_of(*destination.costed), source.first_device,
              destination.first_device};
  if (scenario_.cluster.pools.size() > 1) return key;
  const int domain = scenario_.cluster.pools.front().scale_up_domain;
  const bool source_is_lower = source.first_device <= destination.first_device;
  int& lower = key[source_is_lower ? 2 : 3];
  int& upper = key[source_is_lower ? 3 : 2];
  const int lower_last =
      lower + (source_is_lower ? source : destination).costed->execution.mesh.last_device();
  upper -= (lower / domain + std::max(0, upper / domain - lower_last / domain - 2)) * domain;
  lower %= domain;
  return key;
}

const std::optional<SyncCost>& SyncCosts::between(int model, const PlanEntry& source,
                                                  const PlanEntry& destination) {
  const SyncKey key = key_of(source, destination);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  SharedSyncCosts& shared = costing_.syncs();
  std::unique_lock lock(shared.mutex);
  auto found = shared.known.find(key);
  if (found == shared.known.end()) {
    lock.unlock();
    const std::optional<SyncCost> cost = estimate(model, source.execution(), destination.execution());
    lock.lock();
    if (shared.known.size() == kMostSyncsKept) shared.known.clear();
    found = shared.known.emplace(key, cost).first;
  }
  if (known_.size() == kMostSyncsKept) known_.clear();
  return known_.insert(*found).first->second;
}

}  // namespace sim
