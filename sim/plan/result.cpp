#include "sim/plan/result.h"

#include <set>

#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::size_t kMostProblemGroups = 16;
constexpr std::size_t kMostOwnersNamed = 6;

OverlapGroup describe_stretch(const Ledger& ledger, const Evaluator& evaluator) {
  OverlapGroup group{.capacity = ledger.capacity(),
                     .resident = ledger.resident(),
                     .reserved = ledger.reserved(ledger.capacity())};
  for (int task = 0; task < std::ssize(evaluator.step().tasks); ++task) {
    if (!ledger.runs_here(task)) continue;
    if (!evaluator.step().tasks[task].is_sync()) group.rpcs.push_back(task);
    group.added.emplace_back(task, ledger.added_by(task));
  }
  return group;
}

std::vector<OverlapGroup> find_groups(const Evaluator& evaluator, HostLedger& hosts) {
  std::vector<OverlapGroup> groups;
  std::vector<std::vector<DeviceRun>> runs;
  const auto ledger_of = [&](int group) {
    return std::tie(groups[group].capacity, groups[group].resident, groups[group].added);
  };
  const auto in_order = [&](int a, int b) { return ledger_of(a) < ledger_of(b); };
  std::set<int, decltype(in_order)> distinct(in_order);
  Ledger ledger(evaluator);
  for (ledger.restart(); ledger.next_stretch();) {
    hosts.add(ledger.devices(), ledger.on_host());
    groups.push_back(describe_stretch(ledger, evaluator));
    const auto [known, is_new] = distinct.insert(static_cast<int>(groups.size()) - 1);
    if (!is_new) groups.pop_back();
    runs.resize(groups.size());
    runs[*known].push_back(ledger.devices());
  }
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i].devices = Mesh(std::move(runs[i]));
  return groups;
}

/// The first instance of each task, and its place in the dispatch order.
using FirstInstances = std::vector<std::pair<Duration, std::int64_t>>;

void find_peak(OverlapGroup& group, const FirstInstances& first) {
  Bytes most;
  for (const auto& [task, holdings] : group.added) {
    const Bytes added = total_of(holdings);
    if (group.peak_task >= 0 && (added < most || (added == most && first[task] > first[group.peak_task])))
      continue;
    most = added;
    group.peak_task = task;
    group.peak_at = first[task].first;
  }
  group.peak = total_of(group.resident) + most;
}

RpcResult describe_rpc(const Evaluator& evaluator, int rpc) {
  RpcResult result{.time = evaluator.duration(rpc)};
  const auto [costed, first_device, offload] = evaluator.plan()[rpc];
  if (costed == nullptr) {
    result.parts[TimePart::given] = result.time;
    return result;
  }
  result.parts = costed->cost.time;
  result.parts[TimePart::loading] = result.time - costed->cost.duration;
  result.generation = costed->cost.generation;
  if (costed->cost.estimated()) {
    const FlopRate peak =
        evaluator.scenario().cluster.pool_of(first_device).device.bf16_flops * costed->execution.mesh.size();
    result.mfu = peak.time_for(costed->cost.model_flops) / result.time;
  }
  return result;
}

Problem device_problem(const Evaluator& evaluator, const OverlapGroup& group) {
  const Scenario& scenario = evaluator.scenario();
  std::vector<std::string> owners;
  for (const auto& [rpc, bytes] : by_owner(group.at_peak())) {
    if (owners.size() < kMostOwnersNamed)
      owners.push_back(fmt::format("{} {}", scenario.rpcs[rpc].name, rounded_text(bytes)));
  }
  return {ProblemKind::device_memory,
          fmt::format("devices {} need {} of {} during {}, first at {}: {}", group.devices.to_string(),
                      rounded_text(group.peak), rounded_text(group.capacity),
                      task_name(scenario, evaluator.step().tasks[group.peak_task]),
                      rounded_text(group.peak_at), fmt::join(owners, ", "))};
}

std::vector<Problem> find_problems(const Evaluator& evaluator, const std::vector<OverlapGroup>& groups,
                                   const HostLedger& hosts) {
  const Scenario& scenario = evaluator.scenario();
  std::vector<const OverlapGroup*> overfull;
  for (const OverlapGroup& group : groups) {
    if (group.peak > group.capacity) overfull.push_back(&group);
  }
  std::stable_sort(overfull.begin(), overfull.end(),
                   [](const auto* a, const auto* b) { return a->headroom() < b->headroom(); });
  std::vector<Problem> problems;
  for (const OverlapGroup* group : overfull) {
    if (problems.size() == kMostProblemGroups) {
      problems.push_back(
          {ProblemKind::device_memory,
           fmt::format("{} more overlap groups are overfull by less", overfull.size() - problems.size())});
      break;
    }
    problems.push_back(device_problem(evaluator, *group));
  }
  if (const std::optional<NodeLoad>& node = hosts.tightest(); node && node->excess() > Bytes()) {
    problems.push_back(
        {ProblemKind::host_memory,
         fmt::format("{} needs {} of RAM for its processes and what they keep there, and may use {}",
                     scenario.cluster.host_names()[node->node], rounded_text(node->bytes),
                     rounded_text(node->bytes - node->excess()))});
  }
  for (int rpc = 0; rpc < std::ssize(scenario.rpcs); ++rpc) {
    const CostedExecution* costed = evaluator.plan()[rpc].costed;
    if (costed == nullptr || costed->cost.cache_problem.empty()) continue;
    problems.push_back(
        {ProblemKind::kv_cache, fmt::format("{}: {}", scenario.rpcs[rpc].name, costed->cost.cache_problem)});
  }
  return problems;
}

}  // namespace

Holdings OverlapGroup::at_peak() const {
  Holdings holdings = resident;
  for (const auto& [task, more] : added) {
    if (task == peak_task) holdings.insert(holdings.end(), more.begin(), more.end());
  }
  return holdings;
}

Footprint OverlapGroup::peak_by_kind() const {
  Footprint footprint;
  for (const Holding& holding : at_peak()) footprint[holding.kind] += holding.bytes;
  return footprint;
}

std::vector<std::pair<int, Bytes>> by_owner(const Holdings& holdings) {
  std::map<int, Bytes> totals;
  for (const Holding& holding : holdings) totals[holding.rpc] += holding.bytes;
  std::vector<std::pair<int, Bytes>> owners(totals.begin(), totals.end());
  std::stable_sort(owners.begin(), owners.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  return owners;
}

Bytes Result::peak() const {
  return std::max_element(groups.begin(), groups.end(),
                          [](const auto& a, const auto& b) { return a.peak < b.peak; })
      ->peak;
}

const OverlapGroup& Result::tightest() const {
  return *std::min_element(groups.begin(), groups.end(),
                           [](const auto& a, const auto& b) { return a.headroom() < b.headroom(); });
}

bool Result::too_close_to_call() const {
  const auto certain = [](const Problem& problem) { return problem.kind != ProblemKind::device_memory; };
  const OverlapGroup& group = tightest();
  return estimated && std::none_of(problems.begin(), problems.end(), certain) &&
         std::abs(group.headroom().real()) < kTooCloseShare * group.capacity.real();
}

double chance_of_any(const std::vector<Overflow>& overflows) {
  double none = 1;
  for (const Overflow& overflow : overflows) none *= 1 - overflow.chance;
  return 1 - none;
}

std::vector<OverlapGroup> overlap_groups(Evaluator& evaluator) {
  HostLedger unused = evaluator.empty_host_ledger();
  return find_groups(evaluator, unused);
}

Result evaluate(Evaluator& evaluator) {
  const Scenario& scenario = evaluator.scenario();
  const std::vector<StepTask>& tasks = evaluator.step().tasks;
  Result result;
  FirstInstances first(tasks.size());
  std::int64_t dispatched = 0;
  result.makespan = evaluator.replay(scenario.iterations, [&](const Instance& instance) {
    if (instance.iteration == 0) first[instance.task] = {instance.start, dispatched++};
  });
  result.step_deviation = evaluator.step_deviation();
  for (int task = 0; task < std::ssize(tasks); ++task) {
    if (tasks[task].is_sync()) {
      result.rpcs[tasks[task].rpc].sync += evaluator.duration(task);
    } else {
      result.rpcs.push_back(describe_rpc(evaluator, task));
      result.estimated |= result.rpcs.back().mfu.has_value();
    }
  }
  HostLedger hosts = evaluator.empty_host_ledger();
  result.groups = find_groups(evaluator, hosts);
  for (OverlapGroup& group : result.groups) find_peak(group, first);
  result.host_peak = hosts.peak();
  result.problems = find_problems(evaluator, result.groups, hosts);
  set_step(result, evaluator.step_time(result.makespan), evaluator);
  return result;
}

void for_each_instance(Evaluator& evaluator, const Result& result, const InstanceObserver& observe) {
  if (result.stream) {
    std::ranges::for_each(result.stream->instances, observe);
  } else {
    evaluator.replay(evaluator.scenario().iterations, observe);
  }
}

void set_step(Result& result, Seconds step, Evaluator& evaluator) {
  const Scenario& scenario = evaluator.scenario();
  result.step = step;
  result.confidence = confidence_in(step, evaluator);
  const Seconds gpu_time = result.step * scenario.cluster.devices();
  const double tokens =
      static_cast<double>(scenario.workload.sequences()) * scenario.workload.mean_sequence();
  result.gpu_hours = gpu_time / std::chrono::hours(1);
  result.tokens_per_gpu_second = gpu_time > Seconds() ? tokens / gpu_time.count() : 0;
}

}  // namespace sim
