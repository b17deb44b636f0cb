#include "sim/plan/replay.h"

#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {

std::int64_t most_tasks(const Scenario& scenario) {
  const RpcGraph graph(scenario);
  std::int64_t tasks = 0;
  for (int rpc = 0; rpc < std::ssize(scenario.rpcs); ++rpc) tasks += graph.is_reader(rpc) ? 3 : 1;
  return tasks;
}

void check_instance_count(const ScenarioFile& file, std::int64_t tasks) {
  const std::int64_t instances = tasks * file.scenario.iterations;
  if (instances <= kMostInstances) return;
  throw file.error_at(
      {"workload", "iterations"},
      fmt::format("that makes {} instances, and the limit is {}; use at most {}", with_separators(instances),
                  with_separators(kMostInstances), kMostInstances / tasks));
}

Replay::Replay(const ScenarioFile& file)
    : costing_(file.scenario), placed_(file.scenario, costing_), evaluator_(file.scenario, costing_) {
  const Flaw flaw = evaluator_.load(plan());
  const StepGraph& step = evaluator_.step();
  if (flaw == Flaw::cycle) {
    std::vector<std::string> names;
    names.reserve(step.cycle.size() + 1);
    for (const int task : step.cycle) names.push_back(task_name(file.scenario, step.tasks[task]));
    names.push_back(names.front());
    const auto is_sync = [&](int task) { return step.tasks[task].is_sync(); };
    const auto sync = std::find_if(step.cycle.begin(), step.cycle.end(), is_sync);
    const int blamed = step.tasks[sync == step.cycle.end() ? step.cycle.front() : *sync].rpc;
    throw file.error_at(
        {"placement", file.scenario.rpcs[blamed].name},
        fmt::format(
            "these instances wait for each other in a cycle: {}; change `after`, or which RPCs share a copy",
            fmt::join(names, " -> ")));
  }
  check_instance_count(file, std::ssize(step.tasks));
  // The reader has refused the other flaws.
  if (flaw != Flaw::none)
    throw file.error_at({"workload", "iterations"},
                        "the instances add up to more than 146 years; use fewer iterations or shorter times");
}

}  // namespace sim
