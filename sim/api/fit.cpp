#include "sim/api/fit.h"

#include "scenarios/launchable.h"
#include "scenarios/legal_layouts.h"
#include "scenarios/placement_changes.h"
#include "scenarios/writer.h"
#include "sim/base/output_file.h"
#include "sim/fit/nearest_legal.h"
#include "sim/plan/result_json.h"

namespace sim::api {
namespace {

Node assignments_json(const std::vector<std::string>& assignments) {
  Node list = Node::list();
  for (const std::string& assignment : assignments) list.items.push_back(Node::text(assignment));
  return list;
}

/// Gives the scenario the nearest legal placement, and returns the assignments that do the same to the
/// document.
std::vector<std::string> make_legal(ScenarioFile& file) {
  if (has_legal_placement(file.scenario)) return {};
  const std::optional<Placement> legal = nearest_legal(file.scenario);
  if (!legal) {
    const char* advice = a_search_may_mend(file.scenario) ? "; `sim search` also tries other meshes" : "";
    throw file.error_at(
        {"placement"},
        fmt::format("no change was found that makes these layouts legal on their meshes{}", advice));
  }
  std::vector<std::string> assignments = assignments_for(file, *legal);
  // Reading it again makes the checks that an illegal placement was spared.
  file.scenario = read_scenario(file.document, assignments).scenario;
  return assignments;
}

Node change_json(const Change& change) {
  return Node::map({{"set", assignments_json(change.assignments)},
                    {"step_s", seconds_node(change.step)},
                    {"peak_bytes", bytes_node(change.peak)},
                    {"headroom_bytes", bytes_node(change.headroom)},
                    {"overflow_chance", Node::real(change.overflow_chance)}});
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
                    {"made_legal_by", assignments_json(made_legal_by)},
                    {"step_s", seconds_node(result.step)},
                    {"step_range_s", range_node(result.confidence)},
                    {"peak_bytes", bytes_node(result.peak())},
                    {"headroom_bytes", bytes_node(result.tightest().headroom())},
                    {"changes", std::move(changes)},
                    {"fewest_stages", std::move(stages)},
                    {"nodes_needed", advice.growth ? Node::integer(advice.growth->nodes) : Node()},
                    {"on_more_nodes", advice.growth ? change_json(advice.growth->change) : Node()}});
}

FitResult fit(const FitOptions& options, const Monitor& monitor) {
  ScenarioFile file =
      load_scenario(options.scenario, monitor, options.output, Placements::required, IllegalLayouts::warn);
  monitor.note_caveats(file.scenario.caveats);
  std::vector<std::string> mends = make_legal(file);
  const Start start = mends.empty() ? Start::as_written : Start::mended;
  FitResult result{Simulation(std::move(file)), std::move(mends)};
  monitor.stop_if_interrupted();
  result.advice = advise(result.simulation.file(), result.simulation.result().step, start);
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
