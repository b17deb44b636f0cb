#pragma once

#include <span>
#include <string>
#include <vector>

namespace sim {

/// A run is the devices from `first` up to, but not including, `end`.
struct DeviceRun {
  int first = 0;
  int end = 0;

  int size() const { return end - first; }
  auto operator<=>(const DeviceRun&) const = default;
};

/// A mesh is any set of devices. It is kept as sorted runs, so that its cost does not grow with the number of
/// devices. Ranks fill a mesh in rising device order.
class Mesh {
 public:
  Mesh() = default;
  /// Makes the union of `runs`, which may overlap and come in any order.
  explicit Mesh(std::vector<DeviceRun> runs);
  static Mesh range(int first, int count) { return Mesh({{first, first + count}}); }

  std::span<const DeviceRun> runs() const { return runs_; }
  int size() const { return size_; }
  bool empty() const { return runs_.empty(); }
  int first_device() const { return runs_.front().first; }
  int last_device() const { return runs_.back().end - 1; }
  /// Lists every device, in rank order.
  std::vector<int> devices() const;

  /// Returns the devices of `count` consecutive ranks.
  Mesh slice(int first_rank, int count) const;
  /// Returns the same pattern of devices, starting at `first_device`.
  Mesh moved_to(int first_device) const;
  Mesh united(const Mesh& other) const;
  int devices_shared_with(const Mesh& other) const;
  /// Tells whether this shares a device with `other`, once `other` is moved up by `shift` devices.
  bool overlaps(const Mesh& other, int shift = 0) const;
  bool contains(const Mesh& other) const { return devices_shared_with(other) == other.size(); }

  /// Writes the mesh as in "0-3,8".
  std::string to_string() const;
  auto operator<=>(const Mesh&) const = default;

 private:
  std::vector<DeviceRun> runs_;
  int size_ = 0;
};

}  // namespace sim
