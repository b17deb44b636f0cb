#include <set>

#include "scenarios/format/sections.h"
#include "topology/hostlist.h"

namespace sim {
namespace {

constexpr int kMostDevicesPerNode = 1024;
constexpr std::size_t kMostPools = 256;
constexpr double kDearest = 1e9;

const Keys<Device>& device_keys() {
  static const Keys<Device> keys{
      {{"preset", "none", "the preset whose figures the other keys change"},
       {},
       [](const Device& d) { return encode(d.preset); }},
      value_key({"memory", "the preset's", "capacity as PyTorch reports it, not the nominal size"},
                &Device::memory),
      value_key({"bf16_flops", "the preset's", "peak dense 16-bit FLOP rate"}, &Device::bf16_flops),
      value_key({"fp8_flops", "the preset's", "peak dense fp8 FLOP rate"}, &Device::fp8_flops),
      value_key({"memory_bandwidth", "the preset's", "peak bandwidth of device memory"},
                &Device::memory_bandwidth),
      value_key({"scale_up_bandwidth", "the preset's", "NVLink or its like, per device, one way"},
                &Device::scale_up_bandwidth),
      value_key({"host_bandwidth", "the preset's", "the link to host memory, one way"},
                &Device::host_bandwidth),
  };
  return keys;
}

void read_device(const Field& field, Pool& pool) {
  if (!field.node().is_map()) {
    pool.device = find_device_preset(field.text()).device;
    return;
  }
  if (const auto preset = field.find("preset")) {
    preset->attempt([&] { pool.device = find_device_preset(preset->text()).device; });
  }
  read_keys(field, device_keys(), pool.device);
  if (!field.has("preset") && field.ok()) require_keys(field, {"memory"}, "of a device without a preset");
  if (field.ok() && pool.device.memory == Bytes())
    field.at({"memory"}).error("a device needs some memory, such as 80GiB");
}

void read_hosts(const Field& field, Pool& pool) {
  std::vector<std::string> items;
  for (const Field& item : field.items()) items.push_back(item.text());
  pool.hosts = fmt::format("{}", fmt::join(items, ","));
  for (const std::string& name : expand_hostlist(pool.hosts)) {
    if (name.find_first_not_of("0123456789- ") == std::string::npos || name.find(':') != std::string::npos ||
        lower_case(name) == "all") {
      throw BadValue("a mesh could not name the host {}; use names such as node[0-3]", in_quotes(name));
    }
  }
}

const Keys<Pool>& pool_keys() {
  static const Keys<Pool> keys{
      {{"device", "required", "a preset (`sim list devices`), or a map of figures"},
       read_device,
       [](const Pool& pool) { return write_keys(device_keys(), pool.device); }},
      count_key({"nodes", "1", "devices are numbered from 0, node by node"}, &Pool::nodes, 1, kMostDevices),
      count_key({"devices_per_node", "8", "accelerators in a node"}, &Pool::devices_per_node, 1,
                kMostDevicesPerNode),
      value_key({"network", "the preset's usual one", "scale-out bandwidth per device, one way"},
                &Pool::network),
      count_key({"scale_up_domain", "a node; 72 for `gb200`", "consecutive devices that share the fast link"},
                &Pool::scale_up_domain, 1, kMostDevicesPerNode),
      value_key({"host_memory", "unchecked", "RAM per node"}, &Pool::host_memory),
      {{"hosts", "`node[0-N]`", "node names, in Slurm's hostlist syntax"},
       read_hosts,
       [](const Pool& pool) { return encode(pool.hosts); }},
      {{"price",
        "none",
        "the cost of one device for an hour, in any currency",
        {ValueForm::Kind::number, 0, kDearest}},
       [](const Field& field, Pool& pool) { pool.price = number_between(field, 0, kDearest); },
       [](const Pool& pool) { return pool.price ? Node::real(*pool.price) : Node(); }},
      {{"pools", "none",
        "instead of the other keys, a list of such maps: a mixed cluster, numbered in list order"}},
  };
  return keys;
}

Pool read_pool(const Field& field) {
  Pool pool;
  read_keys(field, pool_keys(), pool);
  require_keys(field, {"device"});
  if (const auto nested = field.find("pools")) nested->error("pools do not nest; list them side by side");
  std::optional<int> usual_domain;
  if (!pool.device.preset.empty()) {
    const DevicePreset& preset = find_device_preset(pool.device.preset);
    if (!field.has("network")) pool.network = preset.usual_network;
    usual_domain = preset.scale_up_domain;
  }
  if (!field.has("scale_up_domain")) pool.scale_up_domain = usual_domain.value_or(pool.devices_per_node);
  if (field.ok() && !pool.hosts.empty()) {
    if (const auto named = std::ssize(expand_hostlist(pool.hosts)); named != pool.nodes) {
      field.at({"hosts"}).error(
          fmt::format("this names {} hosts, but nodes is {}; set nodes: {}", named, pool.nodes, named));
    }
  }
  return pool;
}

void check_whole_cluster(const Cluster& cluster) {
  std::int64_t devices = 0;
  for (const Pool& pool : cluster.pools) devices += pool.devices();
  if (devices > kMostDevices)
    throw BadValue("{} devices is too many; the limit is {}", devices, kMostDevices);
  const auto has_price = [](const Pool& pool) { return pool.price.has_value(); };
  if (std::ranges::any_of(cluster.pools, has_price) && !std::ranges::all_of(cluster.pools, has_price))
    throw BadValue("only some pools have a price; give one to each, and 0 to a pool that is free");
  if (std::all_of(cluster.pools.begin(), cluster.pools.end(),
                  [](const Pool& pool) { return pool.hosts.empty(); }))
    return;
  std::set<std::string> seen;
  for (const std::string& name : cluster.host_names()) {
    if (!seen.insert(name).second)
      throw BadValue("two nodes are named {}; give each its own name in hosts", in_quotes(name));
  }
}

}  // namespace

Cluster read_cluster(const Field& field) {
  Cluster cluster;
  if (const auto pools = field.find("pools")) {
    for (const Field& other : field.entries()) {
      if (other.key() != "pools")
        other.error("a cluster with pools has no other key; move this into each pool");
    }
    pools->attempt([&] {
      const std::vector<Field> items = pools->items();
      if (items.empty() || items.size() > kMostPools)
        throw BadValue("list from 1 to {} pools, such as [{{device: h20, nodes: 2}}]", kMostPools);
      for (const Field& item : items) item.attempt([&] { cluster.pools.push_back(read_pool(item)); });
    });
  } else {
    cluster.pools.push_back(read_pool(field));
  }
  if (field.ok()) check_whole_cluster(cluster);
  return cluster;
}

Node write_cluster(const Cluster& cluster) {
  std::vector<Node> pools;
  int first_node = 0;
  for (Pool pool : cluster.pools) {
    if (pool.hosts.empty())
      pool.hosts = fmt::format("node[{}]", Mesh::range(first_node, pool.nodes).to_string());
    first_node += pool.nodes;
    pools.push_back(write_keys(pool_keys(), pool));
  }
  return pools.size() == 1 ? pools.front() : Node::map({{"pools", Node::list(pools)}});
}

std::vector<KeySection> cluster_sections() {
  return {{"cluster", pool_keys()}, {"cluster.device", device_keys()}};
}

}  // namespace sim
