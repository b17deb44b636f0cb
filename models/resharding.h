// Which slices of the weights the devices of one layout lack, given what another layout holds.
#pragma once

#include "models/setup.h"

namespace sim {

/// Sizes are in bytes. Those "of the neediest" are each the largest over the destination.
struct ReshardingDemand {
  double model = 0;    ///< All that is synced, counted once: under LoRA, the adapters.
  double tensors = 0;  ///< An expert's count apart.
  double largest_tensor = 0;
  double device_needs = 0;    ///< Of the neediest device, whether it has them or not.
  double device_lacks = 0;    ///< Of the neediest device: what its own source slices do not cover.
  double device_fetches = 0;  ///< Of the neediest device: what no device of its scale-up domain has.
  double domain_fetches = 0;  ///< Of the neediest domain, each slice once, divided among its devices.
  double all_lack = 0;        ///< Summed over the devices.
  double all_fetch = 0;
  double all_domains_fetch = 0;  ///< Summed over the domains, each slice once in each.
};

ReshardingDemand resharding_demand(const RpcSetup& source, const RpcSetup& destination);

}  // namespace sim
