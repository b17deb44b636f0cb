// The settings that trade memory for time, each with the values worth trying.
#pragma once

#include "sim/fit/trials.h"

namespace sim {

struct Knob {
  std::string_view key;
  std::vector<int> rpcs;  ///< Changed together. A layout or offload goes for all the RPCs of a copy.
  int values = 1;
  /// Whether each value needs no less memory than the one before, so that the best can be found by halving.
  bool ordered = false;
  std::function<void(Execution&, int value)> set;

  void apply(Placement& placement, int value) const {
    for (const int rpc : rpcs) set(placement[rpc], value);
  }
};

/// Those that may lower what the scenario's own placement needs of a device.
std::vector<Knob> saving_knobs(Trials& trials);
/// Those that give a saving back, or give the KV cache more.
std::vector<Knob> spending_knobs(const Scenario& scenario);

/// Changes pp, and what must follow: dp, and the split of the layers.
void set_stages(Execution& execution, int pp, const ModelShape& shape);
/// The RPCs of each copy.
std::vector<std::vector<int>> rpcs_by_copy(const Scenario& scenario);

}  // namespace sim
