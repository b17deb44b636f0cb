// The rules that a layout must meet before it can be estimated.
#pragma once

#include <string>
#include <vector>

#include "models/execution.h"
#include "models/workload/workload.h"
#include "topology/device.h"

namespace sim {

struct Illegality {
  std::string_view key;  ///< Of the placement entry: the one to change.
  std::string reason;    ///< With the nearest legal values.
};

/// The only rule for an execution with a given cost: tp x cp x dp x pp is the mesh's size.
std::vector<Illegality> check_grid(const Execution& execution);

/// Every further rule that `execution` breaks. Nothing is thrown, and a legal layout formats no text.
/// Rules about the batch are skipped unless `workload` is complete.
std::vector<Illegality> check_layout(const ModelShape& shape, const Device& device,
                                     const Execution& execution, RpcType type, const Workload& workload);

}  // namespace sim
