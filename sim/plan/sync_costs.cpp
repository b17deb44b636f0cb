#include "sim/plan/sync_costs.h"

#include "models/estimate.h"

namespace sim {

std::optional<SyncCost> SyncCosts::estimate(int model, const Execution& source,
                                            const Execution& destination) const {
  const ModelShape& shape = scenario_.models[model].shape;
  const auto splits = [&](const Execution& execution) {
    return !layers_per_virtual_stage(execution, shape.layers).empty();
  };
  if (!shape.known() || !splits(source) || !splits(destination)) return std::nullopt;
  const Constants sending = costing_.constants_of(source);
  const Constants receiving = costing_.constants_of(destination);
  return estimate_sync({shape, scenario_.cluster, source, RpcType::infer, sending},
                       {shape, scenario_.cluster, destination, RpcType::infer, receiving});
}

const std::optional<SyncCost>& SyncCosts::between(int model, const Choice& source,
                                                  const Choice& destination) {
  const Key key{source.option->layout, source.first_device, destination.option->layout,
                destination.first_device};
  const auto [entry, is_new] = known_.try_emplace(key);
  if (is_new) entry->second = estimate(model, source.execution(), destination.execution());
  return entry->second;
}

}  // namespace sim
