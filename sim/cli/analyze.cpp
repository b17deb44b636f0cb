#include <utility>

#include "sim/base/quantity_text.h"
#include "sim/cli/command.h"
#include "sim/cli/text_table.h"
#include "sim/cli/traces.h"
#include "sim/plan/result_json.h"

namespace sim::cli {
namespace {

constexpr std::size_t kMostTasksShown = 16;
constexpr std::size_t kMostGroupsShown = 6;
constexpr std::size_t kMostCausesShown = 3;
constexpr std::size_t kMostHoldersShown = 4;

class Analysis {
 public:
  explicit Analysis(const OpenTrace& open)
      : open_(open), trace_(open.trace), index_(trace_), findings_(analyze_trace(trace_, index_)) {}

  Node json() const {
    Node tasks = Node::list();
    Duration path_length{};
    for (std::size_t task = 0; task < index_.tasks.size(); ++task) {
      const TaskFindings& found = findings_.tasks[task];
      path_length += found.critical;
      tasks.items.push_back(Node::map({{"name", Node::text(index_.tasks[task].name)},
                                       {"busy_s", seconds_node(found.busy)},
                                       {"critical_s", seconds_node(found.critical)},
                                       {"critical_share", Node::real(share_of(found.critical))},
                                       {"median_slack_s", seconds_node(found.median_slack)},
                                       {"least_slack_s", seconds_node(found.least_slack)}}));
    }
    Node groups = Node::list();
    for (std::size_t group = 0; group < index_.groups.size(); ++group)
      groups.items.push_back(group_json(group));
    return Node::map({{"version", Node::integer(kResultVersion)},
                      {"fits", Node::boolean(fits(open_.result))},
                      {"makespan_s", seconds_node(index_.makespan)},
                      {"step_s", Node::real(figure_in(open_.result, "step_s"))},
                      {"critical_path_s", seconds_node(path_length)},
                      {"critical_path_instances", Node::integer(std::ssize(findings_.critical_path))},
                      {"tasks", std::move(tasks)},
                      {"groups", std::move(groups)},
                      {"bottleneck", Node::text(findings_.bottleneck)}});
  }

  void print(const Console& console) const {
    console.line("{} iterations take {}, and a step {}{}\n", with_separators(index_.iterations),
                 rounded_text(index_.makespan), rounded_text(Seconds(figure_in(open_.result, "step_s"))),
                 fits(open_.result) ? "" : console.styled(Tone::bad, "; the plan does not fit"));
    print_tasks(console);
    print_idle_time(console);
    print_peaks(console);
    console.line("\n{}", console.styled(Tone::strong, printable(findings_.bottleneck)));
  }

 private:
  double share_of(Seconds time) const { return time / std::max(index_.makespan, Duration(1)); }
  Node task_node(int task) const {
    return task == IdleCause::kNone ? Node() : Node::text(index_.tasks[task].name);
  }

  /// The `most` indices below `count` with the highest `measure`, in their own order.
  template <class Measure>
  static std::vector<std::size_t> foremost(std::size_t count, std::size_t most, Measure measure) {
    std::vector<std::size_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    std::stable_sort(indices.begin(), indices.end(),
                     [&](std::size_t a, std::size_t b) { return measure(a) > measure(b); });
    indices.resize(std::min(count, most));
    std::sort(indices.begin(), indices.end());
    return indices;
  }

  static void print_rest(std::size_t shown, std::size_t all, const Console& console) {
    if (shown < all)
      console.line("{}", console.styled(Tone::faint, fmt::format("--json has the other {}", all - shown)));
  }

  Node group_json(std::size_t group) const {
    const GroupFindings& found = findings_.groups[group];
    Node idle = Node::list();
    for (const IdleCause& cause : found.idle) {
      idle.items.push_back(Node::map({{"before", task_node(cause.next_task)},
                                      {"waited_for", task_node(cause.waited_for)},
                                      {"time_s", seconds_node(cause.time)},
                                      {"spans", Node::integer(cause.spans)}}));
    }
    Node holders = Node::list();
    for (const Holder& holder : found.holders) {
      holders.items.push_back(Node::map({{"rpc", Node::text(trace_.rpc_names[holder.rpc])},
                                         {"kind", Node::text(trace_.memory_kind_names[holder.memory_kind])},
                                         {"bytes", bytes_node(holder.bytes)}}));
    }
    const auto& [devices, capacity, peak] = index_.groups[group];
    return Node::map({{"devices", Node::text(devices.to_string())},
                      {"busy_s", seconds_node(found.busy)},
                      {"idle_s", seconds_node(index_.makespan - found.busy)},
                      {"idle", std::move(idle)},
                      {"capacity_bytes", bytes_node(capacity)},
                      {"peak_bytes", bytes_node(peak)},
                      {"peak_at_s", seconds_node(found.peak_at)},
                      {"holders", std::move(holders)}});
  }

  void print_tasks(const Console& console) const {
    TextTable table({"task", ">time", ">of the critical path", ">median slack"});
    const auto shown = foremost(index_.tasks.size(), kMostTasksShown,
                                [&](std::size_t task) { return findings_.tasks[task].critical; });
    for (const std::size_t task : shown) {
      const TaskFindings& found = findings_.tasks[task];
      table.add({shortened(index_.tasks[task].name, 40),
                 rounded_text(Seconds(found.busy) / index_.iterations),
                 fmt::format("{:.1f}%", 100 * share_of(found.critical)),
                 found.median_slack > Seconds() ? rounded_text(found.median_slack) : "none"});
    }
    table.print(console);
    print_rest(shown.size(), index_.tasks.size(), console);
  }

  void print_idle_time(const Console& console) const {
    TextTable table({"devices", ">busy", ">idle", "while"});
    const auto shown = foremost(index_.groups.size(), kMostGroupsShown, [&](std::size_t group) {
      return Seconds(index_.makespan - findings_.groups[group].busy) * index_.groups[group].devices.size();
    });
    for (const std::size_t group : shown) {
      const GroupFindings& found = findings_.groups[group];
      std::vector<std::string> cells{shortened(index_.groups[group].devices.to_string(), 24),
                                     percent(share_of(found.busy))};
      if (found.idle.empty()) table.add(cells);
      for (const IdleCause& cause :
           std::span(found.idle).first(std::min(found.idle.size(), kMostCausesShown))) {
        cells.push_back(fmt::format("{:.1f}%", 100 * share_of(cause.time)));
        cells.push_back(cause.next_task == IdleCause::kNone
                            ? "nothing is left to run here"
                            : fmt::format("{} waits for {}", index_.tasks[cause.next_task].name,
                                          index_.tasks[cause.waited_for].name));
        table.add(std::exchange(cells, {"", ""}));
      }
    }
    console.line("");
    table.print(console);
    print_rest(shown.size(), index_.groups.size(), console);
  }

  void print_peaks(const Console& console) const {
    TextTable table({"devices", ">peak", ">of", ">first at", "held by"});
    const auto shown = foremost(index_.groups.size(), kMostGroupsShown, [&](std::size_t group) {
      return index_.groups[group].peak - index_.groups[group].capacity;
    });
    for (const std::size_t group : shown) {
      const GroupFindings& found = findings_.groups[group];
      const auto& [devices, capacity, peak] = index_.groups[group];
      std::vector<std::string> holders;
      for (const Holder& holder :
           std::span(found.holders).first(std::min(found.holders.size(), kMostHoldersShown))) {
        const bool names_rpc = holders.empty() || holder.rpc != (&holder - 1)->rpc;
        holders.push_back(fmt::format("{}{} {}", names_rpc ? trace_.rpc_names[holder.rpc] + ": " : "",
                                      trace_.memory_kind_names[holder.memory_kind],
                                      rounded_text(holder.bytes)));
      }
      table.add({shortened(devices.to_string(), 24), rounded_text(peak), rounded_text(capacity),
                 rounded_text(found.peak_at), fmt::format("{}", fmt::join(holders, ", "))},
                peak > capacity ? Tone::bad : Tone::plain);
    }
    console.line("");
    table.print(console);
    print_rest(shown.size(), index_.groups.size(), console);
  }

  const OpenTrace& open_;
  const Trace& trace_;
  TraceIndex index_;
  Findings findings_;
};

ExitCode analyze(const Arguments& arguments, const Console& console) {
  const std::string& path = arguments.operands.front();
  const OpenTrace open(path, read_bytes(path));
  const Analysis analysis(open);
  if (arguments.has("json")) {
    console.write(to_json(analysis.json()));
  } else {
    analysis.print(console);
  }
  return fits(open.result) ? ExitCode::done : ExitCode::does_not_fit;
}

}  // namespace

Command analyze_command() {
  return {"analyze",
          "TRACE",
          "the critical path, idle time, and what holds memory at the peak",
          "sim analyze grpo.h5",
          {kJsonFlag},
          analyze};
}

}  // namespace sim::cli
