#include "scenarios/format/limits.h"

namespace sim {
namespace {

constexpr std::string_view kEveryRpc = "all";
/// A search lists the layouts anew for each combination.
constexpr double kMostCombinationsOfLimits = 4096;

std::vector<std::string> keys_that_take_limits() {
  std::vector<std::string> names = names_in(placement_keys());
  std::erase_if(names, [](const std::string& name) { return name == "like" || name == "cost"; });
  return names;
}

bool matters_to(std::string_view key, RpcType type) {
  constexpr auto kOfTheBackwardPass = std::to_array<std::string_view>(
      {"recompute", "gradient_precision", "activation_offload", "dp_overlap", "deferred_reduction"});
  return applies_to(key, type) &&
         (type == RpcType::train || std::ranges::count(kOfTheBackwardPass, key) == 0);
}

Limit read_limit(const Field& field, MeshParser* meshes) {
  if (field.node().is_null() || (field.node().is_list() && field.node().items.empty()))
    throw BadValue("expected a value, or a list of the values to choose from");
  Limit limit{field.key()};
  for (const Field& item : field.node().is_list() ? field.items() : std::vector{field}) {
    Execution value;
    const bool is_read = item.attempt([&] {
      if (limit.key != "mesh") return find_key(placement_keys(), limit.key)->read(item, value);
      if (meshes != nullptr) value.mesh = read_mesh(item, *meshes);
    });
    if (is_read && std::ranges::count(limit.values, value) == 0) limit.values.push_back(std::move(value));
  }
  return limit;
}

/// An RPC's own limit replaces that of `all`, and a micro-batch has one unit.
void add_limit(Rpc& rpc, const Limit& limit) {
  std::erase_if(rpc.limits, [&](const Limit& known) {
    return known.key == limit.key || (known.key.starts_with("micro_") && limit.key.starts_with("micro_"));
  });
  rpc.limits.push_back(limit);
}

void read_limits_of(const Field& entry, std::span<Rpc* const> rpcs, MeshParser* meshes) {
  const std::vector<std::string> keys = keys_that_take_limits();
  if (entry.has("micro_batch") && entry.has("micro_tokens"))
    entry.at({"micro_tokens"}).error("a micro-batch is sized by micro_batch or by micro_tokens; remove one");
  for (const Field& field : entry.entries()) {
    if (std::ranges::count(keys, field.key()) == 0) {
      field.unknown_key(keys);
      continue;
    }
    field.attempt([&] {
      const Limit limit = read_limit(field, meshes);
      const auto takes_it = [&](const Rpc* rpc) { return matters_to(limit.key, rpc->type); };
      if (std::ranges::none_of(rpcs, takes_it)) field.warn("has no effect on an RPC of this type");
      for (Rpc* rpc : rpcs) {
        if (takes_it(rpc)) add_limit(*rpc, limit);
      }
    });
  }
  for (const Rpc* rpc : rpcs) {
    double combinations = 1;
    for (const Limit& limit : rpc->limits) combinations *= static_cast<double>(limit.values.size());
    if (combinations > kMostCombinationsOfLimits)
      throw BadValue("the values for {} make {} combinations; the limit is {}", rpc->name, combinations,
                     kMostCombinationsOfLimits);
  }
}

}  // namespace

void read_limits(const Field& field, Scenario& scenario, MeshParser* meshes) {
  std::vector<Field> entries = field.entries();
  std::stable_partition(entries.begin(), entries.end(),
                        [](const Field& entry) { return entry.key() == kEveryRpc; });
  for (const Field& entry : entries) {
    std::vector<std::string> names{std::string(kEveryRpc)};
    std::vector<Rpc*> named;
    for (Rpc& rpc : scenario.rpcs) {
      if (rpc.type == RpcType::host) continue;
      names.push_back(rpc.name);
      if (entry.key() == kEveryRpc || entry.key() == rpc.name) named.push_back(&rpc);
    }
    if (named.empty()) {
      entry.error(fmt::format("no RPC named {} uses devices; {}", in_quotes(entry.key()),
                              suggest(entry.key(), names)));
    } else {
      entry.attempt([&] { read_limits_of(entry, named, meshes); });
    }
  }
}

Node write_limits(const Scenario& scenario) {
  Node all = Node::map();
  for (const Rpc& rpc : scenario.rpcs) {
    for (const Limit& limit : rpc.limits) {
      Node values = Node::list();
      for (const Execution& value : limit.values) values.items.push_back(setting_of(value, limit.key));
      set_at(all, {rpc.name, limit.key}, std::move(values));
    }
  }
  return all.entries.empty() ? Node() : all;
}

const Limit* broken_limit(const Rpc& rpc, const Execution& execution) {
  const auto is_broken = [&](const Limit& limit) {
    if (execution.cost && only_for_estimates(limit.key)) return false;
    if (limit.key == "micro_batch" && execution.micro_tokens > 0) return true;
    const std::string value = flow_text(setting_of(execution, limit.key));
    return std::ranges::none_of(limit.values, [&](const Execution& allowed) {
      return flow_text(setting_of(allowed, limit.key)) == value;
    });
  };
  const auto broken = std::ranges::find_if(rpc.limits, is_broken);
  return broken == rpc.limits.end() ? nullptr : &*broken;
}

}  // namespace sim
