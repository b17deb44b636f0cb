// An execution with its costs worked out, free to be put anywhere that gives its mesh the same shape.
#pragma once

#include <map>
#include <mutex>

#include "models/cost.h"
#include "models/sequences.h"
#include "models/setup.h"
#include "scenarios/scenario.h"

namespace sim {

/// The parts of a copy's static memory that leave the devices separately. The first three are the
/// ModelStates.
enum class StaticPart : std::uint8_t { weights, gradients, optimizer, pool };
inline constexpr std::size_t kStaticParts = 4;
using StaticParts = EnumSet<StaticPart>;

/// A given static figure moves as weights do; an engine's cache and workspace are its pool.
StaticPart static_part_of(MemoryKind kind);

/// Consecutive devices of one pipeline stage, counted from the mesh's first, with that stage's totals.
struct Slab {
  DeviceRun devices;
  int stage = 0;
  std::array<Bytes, kStaticParts> held{};
  Bytes all_held;
  Bytes active;
  Bytes on_host;

  Bytes held_of(StaticParts parts) const {
    Bytes bytes;
    for (std::size_t part = 0; part < kStaticParts; ++part) {
      if (parts.contains(static_cast<StaticPart>(part))) bytes += held[part];
    }
    return bytes;
  }
};

struct Option {
  Execution execution;  ///< Its mesh starts at device 0.
  RpcCost cost;
  std::vector<Slab> slabs;  ///< In rising order.
  int layout = 0;           ///< Options of one model that start at one device share a copy if this is equal.
  int mesh_shape = 0;       ///< Equal for equal meshes.
  // To the devices and back to the host.
  Duration moving_weights{};
  Duration moving_optimizer{};
};

/// An option at a place in the cluster. A host RPC has none.
struct Choice {
  const Option* option = nullptr;
  int first_device = 0;

  Execution execution() const;
  bool operator==(const Choice&) const = default;
};

/// A choice for each RPC of a scenario.
using Plan = std::vector<Choice>;

/// Costs executions of a scenario's RPCs. It refers to the scenario, and threads may share it.
class Costing {
 public:
  explicit Costing(const Scenario& scenario);

  /// `execution` must be legal for the RPC.
  Option option(int rpc, const Execution& execution) const;
  RpcCost cost(int rpc, const Execution& execution) const;
  Constants constants_of(const Execution& execution) const;
  /// Only for an RPC whose workload is complete.
  const Sequences& sequences_of(int rpc) const { return sequences_[sequences_of_rpc_[rpc]]; }

 private:
  int layout_of(int model, const Execution& at_zero) const;

  const Scenario& scenario_;
  std::vector<Sequences> sequences_;  ///< One for each distinct workload.
  std::vector<int> sequences_of_rpc_;
  std::vector<std::vector<Constants>> constants_;  ///< By pool, then backend.

  // Numbers are handed out as meshes and layouts are first seen.
  mutable std::mutex numbering_;
  mutable std::map<Mesh, int> mesh_shapes_;
  mutable std::map<std::vector<int>, std::vector<std::pair<Execution, int>>>
      layouts_;  ///< By model and grid.
  mutable int layout_count_ = 0;
};

/// The scenario's own placement, which must be complete.
class PlacedPlan {
 public:
  PlacedPlan(const Scenario& scenario, const Costing& costing);
  PlacedPlan(const PlacedPlan&) = delete;
  PlacedPlan& operator=(const PlacedPlan&) = delete;
  ~PlacedPlan() = default;

  const Plan& plan() const { return plan_; }

 private:
  std::vector<Option> options_;
  Plan plan_;
};

/// `scenario` with `plan` as its placement, and no candidates.
Scenario with_plan(Scenario scenario, const Plan& plan);

}  // namespace sim
