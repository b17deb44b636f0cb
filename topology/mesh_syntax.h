#pragma once

#include <map>
#include <string>
#include <string_view>

#include "topology/cluster.h"

namespace sim {

/// Reads meshes as users write them: all, 5, "0-3,8-11", "node[0-1]" or "node1:0-3".
class MeshParser {
 public:
  explicit MeshParser(const Cluster& cluster) : cluster_(&cluster) {}

  /// Throws BadValue if the mesh leaves the cluster, names a device twice or spans two device types.
  Mesh parse(std::string_view text);

 private:
  DeviceRun devices_of_host(const std::string& name);
  void require_one_device_type(const Mesh& mesh) const;

  const Cluster* cluster_;
  /// It is filled on first use, since most scenarios name no host.
  std::map<std::string, DeviceRun> hosts_;
};

}  // namespace sim
