#include "topology/mesh_syntax.h"

#include "sim/base/text.h"
#include "topology/hostlist.h"

namespace sim {
namespace {

/// Returns the devices of `within` that `range` names, counting from the first of them.
DeviceRun pick_devices(std::string_view range, DeviceRun within, std::string_view place) {
  const auto [first, last] = parse_index_range(range);
  if (last >= within.size()) {
    throw BadValue("device {} is outside {}, whose devices are {}", last, place,
                   Mesh::range(0, within.size()).to_string());
  }
  return {within.first + first, within.first + last + 1};
}

}  // namespace

DeviceRun MeshParser::devices_of_host(const std::string& name) {
  if (hosts_.empty()) {
    int first = 0;
    for (std::string& host : cluster_->host_names()) {
      const int end = first + cluster_->pool_of(first).devices_per_node;
      hosts_[std::move(host)] = {first, end};
      first = end;
    }
  }
  if (const auto found = hosts_.find(name); found != hosts_.end()) return found->second;
  const std::vector<std::string> names = cluster_->host_names();
  if (closest(name, {{"all"}})) throw BadValue("unknown mesh {}; did you mean 'all'?", in_quotes(name));
  throw BadValue("the host {} is outside the cluster; use {}", in_quotes(name), one_of(names));
}

void MeshParser::require_one_device_type(const Mesh& mesh) const {
  const Device& device = cluster_->pool_of(mesh.first_device()).device;
  for (int pool = 1; pool < std::ssize(cluster_->pools); ++pool) {
    const Device& other = cluster_->pools[pool].device;
    if (other != device && mesh.overlaps(cluster_->devices_of(pool))) {
      throw BadValue("the mesh spans two device types, {} and {}; keep to one pool, such as {}",
                     device.name(), other.name(), cluster_->devices_of(pool).to_string());
    }
  }
}

Mesh MeshParser::parse(std::string_view text) {
  const DeviceRun everything{0, cluster_->devices()};
  std::vector<DeviceRun> runs;
  std::int64_t named = 0;
  const auto add = [&](DeviceRun run) {
    runs.push_back(run);
    named += run.size();
    if (named > everything.size()) throw BadValue("{} names a device twice", in_quotes(text));
  };
  // After "node1:0", further numbers count within that host too, as in "node1:0,1,2,3".
  std::vector<DeviceRun> open_hosts;
  for (std::string_view item : split_outside_brackets(text)) {
    if (item.empty()) throw BadValue("the mesh has an empty part; write it like all, 0-7 or \"0-3,8-11\"");
    if (lower_case(item) == "all") {
      add(everything);
      continue;
    }
    if (item.find_first_not_of("0123456789- ") != std::string_view::npos) {
      const std::size_t colon = item.find(':');
      open_hosts.clear();
      for (const std::string& host : expand_hostlist(item.substr(0, colon)))
        open_hosts.push_back(devices_of_host(host));
      if (colon == std::string_view::npos) {
        std::for_each(open_hosts.begin(), open_hosts.end(), add);
        open_hosts.clear();
        continue;
      }
      item.remove_prefix(colon + 1);
    }
    if (open_hosts.empty()) add(pick_devices(item, everything, "the cluster"));
    for (const DeviceRun host : open_hosts) add(pick_devices(item, host, "that host"));
  }
  Mesh mesh(std::move(runs));
  if (mesh.size() != named) throw BadValue("{} names a device twice", in_quotes(text));
  require_one_device_type(mesh);
  return mesh;
}

}  // namespace sim
