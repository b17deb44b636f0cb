#include <map>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "analysis/exports.h"
#include "sim/base/json_writer.h"

namespace sim {
namespace {

constexpr int kMostReplicasExported = 64;

/// The format counts microseconds, so times are written as thousandths to keep every nanosecond.
class PerfettoWriter {
 public:
  PerfettoWriter(const Trace& trace, const TraceIndex& index, const Findings& findings)
      : trace_(trace),
        index_(index),
        findings_(findings),
        next_track_(1 + index.groups.size() + index.tasks.size()) {}

  std::string write() {
    json_.object([&] {
      json_.field("displayTimeUnit", "ms");
      json_.key("traceEvents").list_of_lines([&] {
        name_tracks();
        add_instances();
        add_waits();
        add_memory();
        for (const RolloutFindings& rollout : findings_.rollouts) add_rollout(rollout);
      });
    });
    return std::move(json_).finish() + '\n';
  }

 private:
  void event(std::string_view phase, const auto& add_fields) {
    json_.object([&] {
      json_.field("ph", phase);
      add_fields();
    });
  }

  /// A track is a process with one thread.
  void on_track(std::size_t track) {
    json_.field("pid", track);
    json_.field("tid", track);
  }

  /// Host RPCs may run at once, so each has a track of its own, after those of the groups.
  int first_track(std::size_t row) const {
    const std::span<const int> groups = index_.groups_of(trace_.instances[row]);
    return 1 +
           (groups.empty() ? static_cast<int>(index_.groups.size()) + index_.task_of[row] : groups.front());
  }

  void name_track(std::size_t track, const std::string& process, std::string_view thread) {
    const auto describe = [&](std::string_view property, std::string_view key, const auto& value) {
      event("M", [&] {
        json_.field("name", property);
        on_track(track);
        json_.key("args").object([&] { json_.field(key, value); });
      });
    };
    describe("process_name", "name", process);
    describe("process_sort_index", "sort_index", track);
    describe("thread_name", "name", thread);
  }

  void name_tracks() {
    for (std::size_t group = 0; group < index_.groups.size(); ++group)
      name_track(1 + group, "devices " + index_.groups[group].devices.to_string(), "instances");
    for (std::size_t task = 0; task < index_.tasks.size(); ++task) {
      if (index_.tasks[task].mesh < 0)
        name_track(1 + index_.groups.size() + task, "host", index_.tasks[task].name);
    }
  }

  void add_slice(int row, int track) {
    const InstanceRow& instance = trace_.instances[row];
    event("X", [&] {
      json_.field("name", index_.tasks[index_.task_of[row]].name);
      json_.field("cat", trace_.kind_names[instance.kind]);
      on_track(track);
      json_.key("ts").thousandths(instance.start_ns);
      json_.key("dur").thousandths(instance.end_ns - instance.start_ns);
      json_.key("args").object([&] {
        json_.field("iteration", instance.iteration);
        json_.field("slack_s", Seconds(findings_.slack[row]).count());
        json_.field("critical", findings_.is_critical(row));
      });
    });
  }

  void add_instances() {
    for (int row = 0; row < std::ssize(trace_.instances); ++row) {
      const std::span<const int> groups = index_.groups_of(trace_.instances[row]);
      if (groups.empty()) add_slice(row, first_track(row));
      for (const int group : groups) add_slice(row, 1 + group);
    }
  }

  /// An arrow binds to the slice around its time, and only the middle of a slice is inside no other.
  void add_arrow_end(std::size_t id, int row) {
    json_.field("name", "wait");
    json_.field("cat", "wait");
    json_.field("id", id);
    on_track(first_track(row));
    json_.key("ts").thousandths(std::midpoint(trace_.instances[row].start_ns, trace_.instances[row].end_ns));
  }

  void add_waits() {
    for (std::size_t id = 0; id < trace_.edges.size(); ++id) {
      const EdgeRow& edge = trace_.edges[id];
      if (index_.task_of[edge.source] == index_.task_of[edge.target]) continue;
      event("s", [&] { add_arrow_end(id, edge.source); });
      event("f", [&] {
        json_.field("bp", "e");
        add_arrow_end(id, edge.target);
      });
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
      const Counter& counter = counters[group];
      if (counter.by_kind.empty()) return;
      event("C", [&] {
        json_.field("name", "memory");
        on_track(1 + group);
        json_.key("ts").thousandths(counter.time);
        json_.key("args").object([&] {
          for (const auto& [kind, bytes] : counter.by_kind)
            json_.field(trace_.memory_kind_names[kind], bytes);
        });
      });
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

  /// A rollout is a process, with a thread for each lane of episodes.
  void add_rollout(const RolloutFindings& rollout) {
    if (rollout.lanes == 0) return;
    const std::size_t process = std::exchange(next_track_, next_track_ + rollout.lanes);
    name_track(process, "episodes of " + trace_.rpc_names[rollout.rpc], "lane");
    for (int lane = 1; lane < rollout.lanes; ++lane) {
      event("M", [&] {
        json_.field("name", "thread_name");
        json_.field("pid", process);
        json_.field("tid", process + lane);
        json_.key("args").object([&] { json_.field("name", "lane"); });
      });
    }
    for (const ShownEpisode& episode : rollout.shown)
      add_episode(*episode.row, process, process + episode.lane);
    add_pool_counters(rollout, process);
    add_replica_counters(rollout, process);
    for (const auto& [iteration, step] : rollout.steps) {
      double groups = 0;
      double ages = 0;
      for (const auto& [age, so_old] : step.groups_by_age) {
        groups += static_cast<double>(so_old);
        ages += static_cast<double>(so_old) * age;
      }
      count(process, "age when trained", step.start.count(),
            {{"mean", ages / groups}, {"max", step.groups_by_age.rbegin()->first}});
    }
  }

  void add_episode(const EpisodeRow& row, std::size_t process, std::size_t thread) {
    const std::string_view untrained = row.iteration == EpisodeRow::kDropped ? "dropped" : "not trained";
    event("X", [&] {
      json_.field("name", row.iteration < 0 ? std::string(untrained)
                                            : fmt::format("age {}", row.iteration - row.version));
      json_.field("cat", "episode");
      json_.field("pid", process);
      json_.field("tid", thread);
      json_.key("ts").thousandths(row.start_ns);
      json_.key("dur").thousandths(row.end_ns - row.start_ns);
      json_.key("args").object([&] {
        json_.field("group", row.group);
        json_.field("replica", row.replica);
        json_.field("version", row.version);
        json_.field("iteration", row.iteration);
        json_.field("response_tokens", row.response_tokens);
        json_.field("tool_tokens", row.tool_tokens);
        json_.field("turns", row.turns);
      });
    });
  }

  void add_pool_counters(const RolloutFindings& rollout, std::size_t process) {
    for (const PoolRow& row : trace_.pools) {
      if (row.rpc != rollout.rpc) continue;
      count(process, "samples", row.time_ns,
            {{"in turns", row.in_turns},
             {"in tools", row.in_tools},
             {"waiting for tools", row.waiting_for_tools}});
      if (rollout.is_stream)
        count(process, "queue", row.time_ns, {{"groups", static_cast<double>(row.queued_groups)}});
    }
  }

  void add_replica_counters(const RolloutFindings& rollout, std::size_t process) {
    for (const ReplicaRow& row : trace_.replicas) {
      if (row.rpc != rollout.rpc || !rollout.shows_replica(row.replica, kMostReplicasExported)) continue;
      count(process, fmt::format("replica {} requests", row.replica), row.time_ns,
            {{"running", row.running}, {"waiting", row.waiting}});
      if (row.capacity_bytes == 0) continue;
      const auto in_percent = [&](std::int64_t bytes) {
        return std::round(1000 * static_cast<double>(bytes) / static_cast<double>(row.capacity_bytes)) / 10;
      };
      count(process, fmt::format("replica {} cache %", row.replica), row.time_ns,
            {{"running", in_percent(row.cache_bytes)}, {"between turns", in_percent(row.idle_cache_bytes)}});
    }
  }

  void count(std::size_t process, std::string_view name, std::int64_t time_ns,
             std::initializer_list<std::pair<std::string_view, double>> values) {
    event("C", [&] {
      json_.field("name", name);
      on_track(process);
      json_.key("ts").thousandths(time_ns);
      json_.key("args").object([&] {
        for (const auto& [key, value] : values) json_.field(key, value);
      });
    });
  }

  const Trace& trace_;
  const TraceIndex& index_;
  const Findings& findings_;
  std::size_t next_track_;  ///< The tracks of rollouts follow those of the groups and the host.
  JsonWriter json_{JsonWriter::Style::compact};
};

}  // namespace

std::string perfetto_json(const Trace& trace, const TraceIndex& index, const Findings& findings) {
  return PerfettoWriter(trace, index, findings).write();
}

}  // namespace sim
