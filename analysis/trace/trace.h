// A replay in full, as docs/trace.md describes it. Rows index the lists of names and each other.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sim {

inline constexpr int kTraceVersion = 1;
inline constexpr std::string_view kTraceFormat = "sim-trace";

struct InstanceRow {
  std::int32_t rpc = 0;
  std::int32_t kind = 0;
  std::int32_t iteration = 0;
  std::int32_t mesh = -1;
  std::int64_t ready_ns = 0;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t waited_for = -1;
};

struct EdgeRow {
  std::int32_t source = 0;
  std::int32_t target = 0;
};

struct MeshRow {
  std::int32_t mesh = 0;
  std::int32_t first_device = 0;
  std::int32_t last_device = 0;
};

struct DeviceRow {
  std::int32_t device = 0;
  std::int32_t node = 0;
  std::int64_t group = 0;
  std::int64_t capacity_bytes = 0;
  std::int64_t peak_bytes = 0;
};

struct MemoryRow {
  std::int32_t group = 0;
  std::int16_t rpc = 0;
  std::int16_t memory_kind = 0;
  std::int64_t time_ns = 0;
  std::int64_t delta_bytes = 0;
  std::int64_t total_bytes = 0;
};

struct TimePartRow {
  std::int32_t rpc = 0;
  std::int32_t time_part = 0;
  std::int64_t time_ns = 0;
};

struct Trace {
  std::string scenario;  ///< YAML.
  std::string result;    ///< JSON.
  std::vector<std::string> rpc_names;
  std::vector<std::string> kind_names;
  std::vector<std::string> memory_kind_names;
  std::vector<std::string> time_part_names;
  std::vector<InstanceRow> instances;
  std::vector<EdgeRow> edges;
  std::vector<MeshRow> meshes;
  std::vector<DeviceRow> devices;
  std::vector<MemoryRow> memory;
  std::vector<TimePartRow> time_parts;
};

}  // namespace sim
