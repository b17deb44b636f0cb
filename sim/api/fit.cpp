#include "sim/api/fit.h"

#include "scenarios/writer.h"
#include "sim/base/output_file.h"
#include "sim/plan/result_json.h"

namespace sim::api {
namespace {

Node change_json(const Change& change) {
  Node assignments = Node::list();
  for (const std::string& assignment : change.assignments)
    assignments.items.push_back(Node::text(assignment));
  return Node::map({{"set", std::move(assignments)},
                    {"step_s", seconds_node(change.step)},
                    {"peak_bytes", bytes_node(change.peak)},
                    {"headroom_bytes", bytes_node(change.headroom)}});
}

}  // namespace

Node FitResult::json() const {
  const Result& result = simulation.result();
  Node changes = Node::list();
  for (const Change& change : advice.changes) changes.items.push_back(change_json(change));
  Node stages = Node::map();
  for (const auto& [rpc, pp, change] : advice.fewest_stages)
    stages.set(simulation.scenario().rpcs[rpc].name, change_json(change)).set("pp", Node::integer(pp));
  return Node::map({{"version", Node::integer(kResultVersion)},
                    {"fits", Node::boolean(advice.fits)},
                    {"step_s", seconds_node(result.step)},
                    {"peak_bytes", bytes_node(result.peak())},
                    {"headroom_bytes", bytes_node(result.tightest().headroom())},
                    {"changes", std::move(changes)},
                    {"fewest_stages", std::move(stages)},
                    {"nodes_needed", advice.growth ? Node::integer(advice.growth->nodes) : Node()},
                    {"on_more_nodes", advice.growth ? change_json(advice.growth->change) : Node()}});
}

FitResult fit(const FitOptions& options, const Monitor& monitor) {
  FitResult result{Simulation(load_scenario(options.scenario, monitor, options.output))};
  monitor.stop_if_interrupted();
  result.advice = advise(result.simulation.file(), result.simulation.costing());
  monitor.stop_if_interrupted();
  if (options.output && result.found()) {
    const Scenario& own = result.simulation.scenario();
    const std::vector<Change>& changes = result.advice.changes;
    const Scenario fastest = changes.empty() ? own : with_placement(own, changes.front().placement);
    write_whole_file(*options.output, to_yaml(write_scenario(fastest)));
  }
  return result;
}

}  // namespace sim::api
