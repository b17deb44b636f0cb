#include "analysis/trace/trace_index.h"

#include <map>
#include <utility>

namespace sim {
namespace {

std::vector<Mesh> meshes_from(std::vector<std::vector<DeviceRun>> runs) {
  std::vector<Mesh> meshes;
  meshes.reserve(runs.size());
  for (std::vector<DeviceRun>& some : runs) meshes.emplace_back(std::move(some));
  return meshes;
}

}  // namespace

TraceIndex::TraceIndex(const Trace& trace) {
  const auto key_of = [&](const InstanceRow& row) {
    return std::tuple(trace.kind_names[row.kind].starts_with("sync"), row.rpc, row.kind);
  };
  std::map<std::tuple<bool, int, int>, int> mesh_then_task;
  for (const InstanceRow& row : trace.instances) {
    mesh_then_task.try_emplace(key_of(row), row.mesh);
    makespan = std::max(makespan, Duration(row.end_ns));
    iterations = std::max(iterations, row.iteration + 1);
  }
  for (auto& [key, value] : mesh_then_task) {
    const auto [is_sync, rpc, kind] = key;
    tasks.push_back(
        {(is_sync ? trace.kind_names[kind] + ' ' : "") + trace.rpc_names[rpc], rpc, value, is_sync});
    value = static_cast<int>(tasks.size()) - 1;
  }
  task_of.reserve(trace.instances.size());
  for (const InstanceRow& row : trace.instances) task_of.push_back(mesh_then_task[key_of(row)]);

  std::vector<std::vector<DeviceRun>> runs;
  for (const DeviceRow& row : trace.devices) {
    if (row.group == std::ssize(groups))
      groups.push_back({.capacity = Bytes(row.capacity_bytes), .peak = Bytes(row.peak_bytes)});
    runs.resize(groups.size());
    runs[row.group].push_back({row.device, row.device + 1});
  }
  for (std::size_t group = 0; Mesh & devices : meshes_from(std::exchange(runs, {})))
    groups[group++].devices = std::move(devices);
  for (const MeshRow& row : trace.meshes) {
    runs.resize(std::max<std::size_t>(runs.size(), row.mesh + 1));
    runs[row.mesh].push_back({row.first_device, row.last_device + 1});
  }
  meshes = meshes_from(std::move(runs));
  for (const Mesh& mesh : meshes) {
    std::vector<int>& inside = groups_of_mesh.emplace_back();
    for (int group = 0; group < std::ssize(groups); ++group) {
      if (mesh.overlaps(groups[group].devices)) inside.push_back(group);
    }
  }
}

}  // namespace sim
