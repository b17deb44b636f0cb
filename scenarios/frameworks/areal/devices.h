// Which devices each of AReaL's engines has.
#pragma once

#include "models/execution.h"
#include "scenarios/frameworks/common/draft.h"

namespace sim::areal {

/// The grid and the mesh of each engine, by its role: actor, rollout, critic or ref.
struct Engines : std::map<std::string, Execution> {
  bool are_colocated() const { return at("rollout").mesh.overlaps(at("actor").mesh); }
};

inline std::string sync_mode(Settings& settings) { return settings.text("actor.weight_update_mode", "xccl"); }

/// Also writes the cluster. Throws InvalidInput.
Engines allocate_engines(Settings& settings, Draft& draft, bool has_reference, bool has_critic);

}  // namespace sim::areal
