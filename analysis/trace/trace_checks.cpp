#include "analysis/trace/trace_checks.h"

#include "sim/base/text.h"

namespace sim {
namespace {

/// So that sums of a few cannot overflow.
constexpr std::int64_t kLargestValue = std::int64_t{1} << 62;

/// Calls `check(row, index, rules)` for each row.
class Rules {
 public:
  explicit Rules(std::string_view table) : table_(table) {}

  template <class Row, class Check>
  void for_each(const std::vector<Row>& rows, Check check) {
    for (row_ = 0; row_ < std::ssize(rows); ++row_) check(rows[row_], row_, *this);
  }
  void points(std::string_view column, std::int64_t value, std::int64_t count, std::string_view into,
              std::int64_t least = 0) const {
    if (value < least || value >= count)
      throw BadValue("is damaged: row {} of /{} has {} {}, which points outside {}", row_, table_, column,
                     value, into);
  }
  void require(bool holds, std::string_view what) const {
    if (!holds) throw BadValue("is damaged: in row {} of /{}, {}", row_, table_, what);
  }

 private:
  std::string_view table_;
  std::int64_t row_ = 0;
};

void check_instances(const Trace& trace, int meshes) {
  const std::vector<InstanceRow>& instances = trace.instances;
  if (instances.empty()) throw BadValue("is damaged: /instances is empty");
  Rules("instances").for_each(instances, [&](const InstanceRow& row, std::int64_t index, const Rules& rules) {
    rules.points("rpc", row.rpc, std::ssize(trace.rpc_names), "/names/rpcs");
    rules.points("kind", row.kind, std::ssize(trace.kind_names), "/names/kinds");
    rules.points("mesh", row.mesh, meshes, "/meshes", -1);
    rules.points("iteration", row.iteration, std::ssize(instances), "the replay");
    rules.points("waited_for", row.waited_for, index, "the earlier rows", -1);
    rules.require(0 <= row.ready_ns && row.ready_ns <= row.start_ns && row.start_ns <= row.end_ns &&
                      row.end_ns < kLargestValue,
                  "the times are out of order");
    rules.require(row.start_ns == (row.waited_for < 0 ? 0 : instances[row.waited_for].end_ns),
                  "the start is not the end of what it waited for");
  });
  Rules("edges").for_each(trace.edges, [&](const EdgeRow& row, std::int64_t /*index*/, const Rules& rules) {
    rules.points("target", row.target, std::ssize(instances), "/instances");
    rules.points("source", row.source, row.target, "the rows of /instances before its target");
    rules.require(instances[row.source].end_ns <= instances[row.target].start_ns,
                  "the target starts before the source ends");
  });
}

}  // namespace

void check_trace(const Trace& trace) {
  int groups = 0;
  if (trace.devices.empty()) throw BadValue("is damaged: /devices is empty");
  Rules("devices").for_each(trace.devices, [&](const DeviceRow& row, std::int64_t index, const Rules& rules) {
    rules.require(row.device == index, "the devices are not in order");
    rules.points("group", row.group, groups + 1, "the groups so far and the next");
    rules.require(std::min(row.capacity_bytes, row.peak_bytes) >= 0 &&
                      std::max(row.capacity_bytes, row.peak_bytes) < kLargestValue,
                  "a size is out of range");
    groups = std::max(groups, static_cast<int>(row.group) + 1);
  });
  int meshes = 0;
  Rules("meshes").for_each(trace.meshes, [&](const MeshRow& row, std::int64_t /*index*/, const Rules& rules) {
    rules.points("mesh", row.mesh, std::ssize(trace.meshes), "/meshes");
    rules.points("last_device", row.last_device, std::ssize(trace.devices), "/devices");
    rules.points("first_device", row.first_device, row.last_device + 1, "/devices, up to its last_device");
    meshes = std::max(meshes, row.mesh + 1);
  });
  check_instances(trace, meshes);
  std::vector<std::int64_t> totals(groups);
  Rules("memory").for_each(trace.memory, [&](const MemoryRow& row, std::int64_t /*index*/,
                                             const Rules& rules) {
    rules.points("group", row.group, groups, "the groups of /devices");
    rules.points("rpc", row.rpc, std::ssize(trace.rpc_names), "/names/rpcs");
    rules.points("memory_kind", row.memory_kind, std::ssize(trace.memory_kind_names), "/names/memory_kinds");
    rules.require(row.time_ns >= 0 && row.total_bytes >= 0 && row.total_bytes < kLargestValue &&
                      row.delta_bytes == row.total_bytes - totals[row.group],
                  "the total does not follow from the one before");
    totals[row.group] = row.total_bytes;
  });
  Rules("time_parts")
      .for_each(trace.time_parts, [&](const TimePartRow& row, std::int64_t /*index*/, const Rules& rules) {
        rules.points("rpc", row.rpc, std::ssize(trace.rpc_names), "/names/rpcs");
        rules.points("time_part", row.time_part, std::ssize(trace.time_part_names), "/names/time_parts");
      });
}

}  // namespace sim
