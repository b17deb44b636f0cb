#include "analysis/findings.h"

#include <gmock/gmock.h>

#include "analysis/trace/trace_checks.h"
#include "sim/plan/tracing.h"
#include "tests/support/scenarios.h"

namespace sim::test {
namespace {

/// The makespan if one instance took longer, with every wait and every device's order kept.
std::int64_t makespan_with_delay(const Trace& trace, const TraceIndex& index, std::size_t delayed,
                                 Duration delay) {
  std::vector<std::int64_t> ends(trace.instances.size());
  std::vector<std::int64_t> free_at(trace.devices.size());
  for (std::size_t row = 0; row < ends.size(); ++row) {
    const InstanceRow& instance = trace.instances[row];
    const std::vector<int> devices =
        instance.mesh < 0 ? std::vector<int>() : index.meshes[instance.mesh].devices();
    std::int64_t start = 0;
    for (const EdgeRow& edge : trace.edges)
      start = std::max(start, edge.target == static_cast<int>(row) ? ends[edge.source] : 0);
    for (const int device : devices) start = std::max(start, free_at[device]);
    ends[row] = start + instance.end_ns - instance.start_ns + (row == delayed ? delay.count() : 0);
    for (const int device : devices) free_at[device] = ends[row];
  }
  return *std::max_element(ends.begin(), ends.end());
}

void expect_groups_to_add_up(const TraceIndex& index, const Findings& findings) {
  for (std::size_t group = 0; group < index.groups.size(); ++group) {
    Duration time = findings.groups[group].busy;
    Bytes held;
    for (const IdleCause& cause : findings.groups[group].idle) time += cause.time;
    for (const Holder& holder : findings.groups[group].holders) held += holder.bytes;
    EXPECT_EQ(time, index.makespan);
    EXPECT_EQ(held, index.groups[group].peak);
  }
}

TEST(Findings, HoldOnRandomScenarios) {
  int with_slack = 0;
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Scenario scenario = random_given_scenario(random, 7);
    const Costing costing(scenario);
    const PlacedPlan placed(scenario, costing);
    Evaluator evaluator(scenario, costing);
    if (evaluator.load(placed.plan()) != Flaw::none) continue;
    const Result result = evaluate(evaluator);
    const Trace trace = record_trace(evaluator, result);
    check_trace(trace);
    const TraceIndex index(trace);
    const Findings findings = analyze_trace(trace, index);

    Duration length{};
    for (const int row : findings.critical_path) {
      EXPECT_EQ(trace.instances[row].start_ns, length.count());
      EXPECT_EQ(findings.slack[row], Duration());
      length += Duration(trace.instances[row].end_ns - trace.instances[row].start_ns);
    }
    EXPECT_EQ(length, result.makespan);
    expect_groups_to_add_up(index, findings);

    const std::size_t row = random.between(0, static_cast<int>(trace.instances.size()) - 1);
    with_slack += findings.slack[row] > Duration() ? 1 : 0;
    EXPECT_EQ(makespan_with_delay(trace, index, row, findings.slack[row]), result.makespan.count());
    EXPECT_EQ(makespan_with_delay(trace, index, row, findings.slack[row] + Duration(1)),
              result.makespan.count() + 1);
  }
  EXPECT_GT(with_slack, 20);
}

}  // namespace
}  // namespace sim::test
