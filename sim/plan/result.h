// All that a replay of one plan says about it.
#pragma once

#include "sim/plan/confidence.h"
#include "sim/plan/ledger.h"
#include "sim/plan/stream_run.h"

namespace sim {

/// The memory model's error is about this share of capacity, so a margin within it decides nothing.
inline constexpr double kTooCloseShare = 0.05;

/// Devices that host the same RPCs and have the same ledger and capacity.
struct OverlapGroup {
  Mesh devices;
  std::vector<int> rpcs;
  Bytes capacity;
  Holdings resident;
  std::vector<std::pair<int, Holdings>> added;  ///< By each task that runs here, in task order.
  Bytes peak;                                   ///< This is what the job needs.
  Bytes reserved;      ///< PyTorch's counter of peak reserved memory would read this.
  int peak_task = -1;  ///< Of the first instance that reaches the peak; -1 on idle devices.
  Duration peak_at{};

  Holdings at_peak() const;
  Footprint peak_by_kind() const;
  Bytes headroom() const { return capacity - peak; }
};

enum class ProblemKind : std::uint8_t { device_memory, host_memory, kv_cache };
constexpr auto names_of(ProblemKind /*tag*/) {
  return std::to_array<std::string_view>({"device_memory", "host_memory", "kv_cache"});
}

struct Problem {
  ProblemKind kind = ProblemKind::device_memory;
  std::string message;
};

struct RpcResult {
  Duration time{};  ///< Of one instance, with loading.
  Duration sync{};  ///< Of the sync and sync_back named after it.
  TimeBreakdown parts;
  std::optional<double> mfu;  ///< Useful FLOPs over the peak 16-bit rate of its devices, for an estimate.
  std::optional<GenerationFacts> generation;
};

/// A pass that fits in an ordinary step, but not if enough long sequences meet in one micro-batch.
struct Overflow {
  static constexpr int kSteps = 1000;

  int rpc = 0;
  double chance = 0;  ///< It overflows at least once in kSteps with this chance.
  // Under either of these it cannot. One is missing if no value of it is safe.
  std::optional<int> safe_micro_tokens;
  std::optional<int> safe_micro_batch;
};

/// Gives the chance that any of them happens.
double chance_of_any(const std::vector<Overflow>& overflows);

struct Result {
  Duration makespan{};
  Seconds step{};
  Seconds step_deviation{};  ///< From one step to the next, since their lengths differ.
  std::vector<RpcResult> rpcs;
  std::vector<OverlapGroup> groups;  ///< In order of first device.
  Bytes host_peak;
  std::vector<Problem> problems;
  Confidence confidence;
  // These three take further work, so evaluate() leaves them empty.
  std::optional<StreamRun> stream;
  std::vector<Overflow> overflows;
  std::vector<std::string> notes;
  bool estimated = false;  ///< Whether any memory figure is an estimate.
  // Both count every device of the cluster, idle or not.
  double gpu_hours = 0;              ///< Of a step.
  double tokens_per_gpu_second = 0;  ///< Of prompts and responses; 0 if the workload is not given.

  bool fits() const { return problems.empty(); }
  Bytes peak() const;
  /// The group with the least headroom.
  const OverlapGroup& tightest() const;
  bool too_close_to_call() const;
};

/// For the plan that `evaluator` has loaded without a flaw.
Result evaluate(Evaluator& evaluator);
/// Sets the step and all that follows from it.
void set_step(Result& result, Seconds step, Evaluator& evaluator);
/// Tells `observe` of each instance of the run that gave `result`.
void for_each_instance(Evaluator& evaluator, const Result& result, const InstanceObserver& observe);

/// What each RPC holds, the largest first.
std::vector<std::pair<int, Bytes>> by_owner(const Holdings& holdings);
/// Without a replay, and so without their peaks.
std::vector<OverlapGroup> overlap_groups(Evaluator& evaluator);

}  // namespace sim
