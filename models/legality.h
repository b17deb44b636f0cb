// The rules that a layout must meet before it can be estimated.
#pragma once

#include <string>
#include <vector>

#include "models/execution.h"
#include "models/layout_rules.h"
#include "models/workload/workload.h"
#include "topology/device.h"

namespace sim {

struct Illegality {
  std::string_view key;  ///< Of the placement entry: the one to change.
  std::string reason;    ///< With the nearest legal values.
};

/// The only rule for an execution with a given cost: tp x cp x dp x pp is the mesh's size.
std::vector<Illegality> check_grid(const Execution& execution);

/// Finds what no layout can mend: a backend, a device or a model that cannot do this kind of work.
std::vector<Illegality> check_backend(const ModelShape& shape, const Device& device,
                                      const Execution& execution, RpcType type);

/// Finds every further rule that `execution` breaks. Rules about the batch are skipped unless `workload` is
/// complete.
std::vector<Illegality> check_layout(const ModelShape& shape, const Execution& execution, RpcType type,
                                     const Workload& workload, const LayoutRules& rules);

/// Says whether all three checks pass. It explains nothing, so it is quick to refuse.
bool is_legal(const ModelShape& shape, const Device& device, const Execution& execution, RpcType type,
              const Workload& workload, const LayoutRules& rules = {});

/// Says whether tp and cp split the model's heads, which no other setting but `attention_dp` can change.
bool splits_heads(const ModelShape& shape, const Execution& execution, RpcType type,
                  const LayoutRules& rules);

}  // namespace sim
