#include <map>
#include <numeric>

#include <fmt/format.h>

#include "analysis/escapes.h"
#include "analysis/exports.h"

namespace sim {
namespace {

/// Microseconds, with every nanosecond kept.
std::string micros(std::int64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

class PerfettoWriter {
 public:
  PerfettoWriter(const Trace& trace, const TraceIndex& index, const Findings& findings)
      : trace_(trace), index_(index), findings_(findings) {}

  std::string write() {
    name_tracks();
    add_instances();
    add_waits();
    add_memory();
    json_.resize(json_.size() - 2);
    return json_ + "\n]}\n";
  }

 private:
  template <class... Args>
  void event(fmt::format_string<Args...> fields, Args&&... args) {
    json_ += '{';
    fmt::format_to(std::back_inserter(json_), fields, std::forward<Args>(args)...);
    json_ += "},\n";
  }

  /// Host RPCs may run at once, so each has a track of its own, after those of the groups.
  int first_track(std::size_t row) const {
    const std::span<const int> groups = index_.groups_of(trace_.instances[row]);
    return 1 +
           (groups.empty() ? static_cast<int>(index_.groups.size()) + index_.task_of[row] : groups.front());
  }

  void name_track(std::size_t track, const std::string& process, std::string_view thread) {
    event(R"("ph":"M","name":"process_name","pid":{0},"tid":{0},"args":{{"name":{1}}})", track,
          json_string(process));
    event(R"("ph":"M","name":"process_sort_index","pid":{0},"tid":{0},"args":{{"sort_index":{0}}})", track);
    event(R"("ph":"M","name":"thread_name","pid":{0},"tid":{0},"args":{{"name":{1}}})", track,
          json_string(thread));
  }

  void name_tracks() {
    for (std::size_t group = 0; group < index_.groups.size(); ++group)
      name_track(1 + group, "devices " + index_.groups[group].devices.to_string(), "instances");
    for (std::size_t task = 0; task < index_.tasks.size(); ++task) {
      if (index_.tasks[task].mesh < 0)
        name_track(1 + index_.groups.size() + task, "host", index_.tasks[task].name);
    }
  }

  void add_instances() {
    for (std::size_t row = 0; row < trace_.instances.size(); ++row) {
      const InstanceRow& instance = trace_.instances[row];
      const auto add = [&](int track) {
        event(
            R"("ph":"X","name":{0},"cat":{1},"pid":{2},"tid":{2},"ts":{3},"dur":{4},"args":{{"iteration":{5},"slack_s":{6},"critical":{7}}})",
            json_string(index_.tasks[index_.task_of[row]].name),
            json_string(trace_.kind_names[instance.kind]), track, micros(instance.start_ns),
            micros(instance.end_ns - instance.start_ns), instance.iteration,
            Seconds(findings_.slack[row]).count(),
            std::binary_search(findings_.critical_path.begin(), findings_.critical_path.end(),
                               static_cast<int>(row)));
      };
      if (index_.groups_of(instance).empty()) add(first_track(row));
      for (const int group : index_.groups_of(instance)) add(1 + group);
    }
  }

  /// An arrow binds to the slice around its time, and only the middle of a slice is inside no other.
  void add_waits() {
    const auto middle = [&](int row) {
      return micros(std::midpoint(trace_.instances[row].start_ns, trace_.instances[row].end_ns));
    };
    for (std::size_t id = 0; id < trace_.edges.size(); ++id) {
      const auto [source, target] = trace_.edges[id];
      if (index_.task_of[source] == index_.task_of[target]) continue;
      event(R"("ph":"s","name":"wait","cat":"wait","id":{0},"pid":{1},"tid":{1},"ts":{2})", id,
            first_track(source), middle(source));
      event(R"("ph":"f","bp":"e","name":"wait","cat":"wait","id":{0},"pid":{1},"tid":{1},"ts":{2})", id,
            first_track(target), middle(target));
    }
  }

  /// A counter has one value at a time: what is held once all the changes of that instant are made.
  void add_memory() {
    struct Counter {
      std::int64_t time = 0;
      std::map<int, std::int64_t> by_kind;
    };
    std::vector<Counter> counters(index_.groups.size());
    const auto flush = [&](std::size_t group) {
      std::vector<std::string> values;
      for (const auto& [kind, bytes] : counters[group].by_kind)
        values.push_back(fmt::format("{}:{}", json_string(trace_.memory_kind_names[kind]), bytes));
      if (!values.empty())
        event(R"("ph":"C","name":"memory","pid":{0},"tid":{0},"ts":{1},"args":{{{2}}})", 1 + group,
              micros(counters[group].time), fmt::join(values, ","));
    };
    for (const MemoryRow& row : trace_.memory) counters[row.group].by_kind[row.memory_kind] = 0;
    for (const MemoryRow& row : trace_.memory) {
      Counter& counter = counters[row.group];
      if (row.time_ns != counter.time) flush(row.group);
      counter.time = row.time_ns;
      counter.by_kind[row.memory_kind] += row.delta_bytes;
    }
    for (std::size_t group = 0; group < counters.size(); ++group) flush(group);
  }

  const Trace& trace_;
  const TraceIndex& index_;
  const Findings& findings_;
  std::string json_ = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n";
};

}  // namespace

std::string perfetto_json(const Trace& trace, const TraceIndex& index, const Findings& findings) {
  return PerfettoWriter(trace, index, findings).write();
}

}  // namespace sim
