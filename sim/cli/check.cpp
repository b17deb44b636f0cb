#include "scenarios/writer.h"
#include "sim/cli/files.h"
#include "sim/plan/replay.h"

namespace sim::cli {
namespace {

ExitCode check(const Arguments& arguments, const Console& console) {
  const ScenarioFile file = load_scenario(arguments, console, Placements::optional);
  const Scenario& scenario = file.scenario;
  const bool placed = scenario.is_placed();
  if (placed) {
    const Replay finds_cycles_among_instances(file);
  } else {
    check_instance_count(file, std::ssize(scenario.rpcs));
  }
  if (arguments.has("resolved")) {
    const Node resolved = write_scenario(scenario);
    console.write(arguments.has("json") ? to_json(resolved) : to_yaml(resolved));
  } else if (arguments.has("json")) {
    Node warnings = Node::list();
    for (const Diagnostic& warning : file.warnings) {
      warnings.items.push_back(
          Node::map({{"path", Node::text(warning.path)}, {"message", Node::text(warning.message)}}));
    }
    console.write(to_json(Node::map({{"valid", Node::boolean(true)},
                                     {"placed", Node::boolean(placed)},
                                     {"warnings", std::move(warnings)}})));
  } else {
    console.line("{} is valid{}", printable(file.document.position.source->name),
                 placed ? "" : ", but needs a placement for every RPC before it can run");
  }
  return ExitCode::done;
}

}  // namespace

Command check_command() {
  return {"check",
          "FILE",
          "validate a scenario",
          "sim check grpo.yaml --resolved",
          {kSetFlag, kJsonFlag, {"resolved", "", "print the scenario with every default filled in"}},
          check};
}

}  // namespace sim::cli
