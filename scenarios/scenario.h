// A job on a cluster, with every name resolved and every default filled in.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "models/constants.h"
#include "models/workload/workload.h"
#include "scenarios/frameworks/framework.h"
#include "scenarios/stream.h"
#include "topology/cluster.h"

namespace sim {

inline constexpr int kScenarioVersion = 1;
inline constexpr int kMostRpcs = 2048;
inline constexpr std::int64_t kMostInstances = 50'000'000;

struct Model {
  std::string role;
  ModelShape shape;

  bool operator==(const Model&) const = default;
};

/// The values that a search may give one key of an RPC's placement.
struct Limit {
  std::string key;
  std::vector<Execution> values;  ///< Each has one of them. Its other members mean nothing.

  bool operator==(const Limit&) const = default;
};

struct Rpc {
  std::string name;
  RpcType type = RpcType::infer;
  int model = -1;          ///< Index into the scenario's models; -1 for a host RPC.
  std::vector<int> after;  ///< Indices into the scenario's RPCs.
  int staleness = 0;
  Duration host_time{};
  Workload workload;  ///< The scenario's, with this RPC's own changes.
  std::optional<Execution> placement;
  std::vector<Execution> candidates;  ///< What search may choose from, if it is limited.
  std::optional<Stream> stream;
  std::vector<Limit> limits;

  const Limit* limit_on(std::string_view key) const {
    const auto found =
        std::find_if(limits.begin(), limits.end(), [&](const Limit& one) { return one.key == key; });
    return found == limits.end() ? nullptr : &*found;
  }
  /// Says whether it must be simulated request by request, on all its replicas at once, under `execution`,
  bool runs_episodes(const Execution& execution) const {
    const bool is_timed_by_token = execution.cost && execution.cost->token_time > Duration();
    return type == RpcType::generate &&
           (stream || workload.turns.max > 1 || workload.filtered > 0 || is_timed_by_token);
  }
  /// or under any that it may get.
  bool runs_episodes() const {
    const auto does = [&](const Execution& execution) { return runs_episodes(execution); };
    return (placement ? does(*placement) : does({})) ||
           std::any_of(candidates.begin(), candidates.end(), does);
  }
  /// Says whether it may get an execution that has no given cost.
  bool may_be_estimated() const {
    const auto is_estimated = [](const Execution& execution) { return !execution.cost; };
    if (placement ? is_estimated(*placement) : candidates.empty()) return type != RpcType::host;
    return std::any_of(candidates.begin(), candidates.end(), is_estimated);
  }
  bool operator==(const Rpc&) const = default;
};

struct Scenario {
  std::string name;
  const Framework* framework = kBareBackends;  ///< It is never null.
  Software software = usual_software({});
  Cluster cluster;
  std::vector<Model> models;
  Workload workload;
  int iterations = 32;
  std::optional<int> total_steps;  ///< The whole run has so many, whose time and cost are then given.
  std::int64_t seed = 0;
  std::vector<Rpc> rpcs;  ///< In file order, which breaks ties in the replay.
  ConstantValues calibration;
  std::vector<std::string> caveats;  ///< Every answer about the job repeats these.

  const ModelShape& shape_of(const Rpc& rpc) const { return models[rpc.model].shape; }
  bool trains(int model) const {
    return std::any_of(rpcs.begin(), rpcs.end(),
                       [&](const Rpc& rpc) { return rpc.model == model && rpc.type == RpcType::train; });
  }
  bool is_placed() const {
    return std::all_of(rpcs.begin(), rpcs.end(),
                       [](const Rpc& rpc) { return rpc.type == RpcType::host || rpc.placement; });
  }
  bool runs_episodes() const {
    return std::any_of(rpcs.begin(), rpcs.end(), [](const Rpc& rpc) { return rpc.runs_episodes(); });
  }
  /// Gives the index of the RPC that has a stream. At most one has.
  std::optional<int> streaming_rpc() const {
    const auto found = std::find_if(rpcs.begin(), rpcs.end(), [](const Rpc& rpc) { return rpc.stream; });
    return found == rpcs.end() ? std::nullopt : std::optional(static_cast<int>(found - rpcs.begin()));
  }
  bool operator==(const Scenario&) const = default;
};

/// Says whether another RPC runs on any of the devices of `rpc`, which must be placed.
inline bool shares_devices(const Scenario& scenario, const Rpc& rpc) {
  return std::any_of(scenario.rpcs.begin(), scenario.rpcs.end(), [&](const Rpc& other) {
    return &other != &rpc && other.placement && other.placement->mesh.overlaps(rpc.placement->mesh);
  });
}

}  // namespace sim
