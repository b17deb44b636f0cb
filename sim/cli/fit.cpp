#include "scenarios/writer.h"
#include "sim/base/output_file.h"
#include "sim/base/quantity_text.h"
#include "sim/cli/files.h"
#include "sim/cli/summary.h"
#include "sim/cli/text_table.h"
#include "sim/fit/advice.h"
#include "sim/plan/replay.h"
#include "sim/plan/result_json.h"

namespace sim::cli {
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

Node advice_json(const Scenario& scenario, const Result& result, const Advice& advice) {
  Node changes = Node::list();
  for (const Change& change : advice.changes) changes.items.push_back(change_json(change));
  Node stages = Node::map();
  for (const auto& [rpc, pp, change] : advice.fewest_stages)
    stages.set(scenario.rpcs[rpc].name, change_json(change)).set("pp", Node::integer(pp));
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

void print_changes(const Result& result, const Advice& advice, const Console& console) {
  console.line("\n{}", advice.fits ? "Each of these still fits, and is faster:"
                                   : "Each of these makes it fit, fastest first:");
  TextTable table({">step", ">", ">peak", ">to spare", "flags"});
  for (const Change& change : advice.changes) {
    table.add({rounded_text(change.step), fmt::format("{:+.1f}%", 100 * (change.step / result.step - 1)),
               rounded_text(change.peak), rounded_text(change.headroom), change.flags()});
  }
  table.print(console);
}

void print_advice(const Evaluator& evaluator, const Result& result, const Advice& advice,
                  const Console& console) {
  const Scenario& scenario = evaluator.scenario();
  print_verdict(evaluator, result, console);
  console.line("A step takes {}", rounded_text(result.step));
  if (!advice.changes.empty()) {
    print_changes(result, advice, console);
  } else if (advice.fits) {
    console.line("\nNo saving can be turned off to run faster.");
  } else if (advice.growth) {
    console.line("\nNo change was found that fits this cluster. It fits on {} nodes, with a step of {}:\n{}",
                 advice.growth->nodes, rounded_text(advice.growth->change.step),
                 printable(advice.growth->change.flags()));
  } else {
    console.line("\nNo change was found that fits, on this cluster or on more nodes.");
  }
  if (advice.fewest_stages.empty()) return;
  console.line("\nThe fewest pipeline stages that fit:");
  TextTable table({"RPC", ">pp", ">step", ">to spare", "flags"});
  for (const auto& [rpc, pp, change] : advice.fewest_stages) {
    table.add({scenario.rpcs[rpc].name, std::to_string(pp), rounded_text(change.step),
               rounded_text(change.headroom), change.assignments.empty() ? "as it is" : change.flags()});
  }
  table.print(console);
}

ExitCode fit(const Arguments& arguments, const Console& console) {
  const std::optional<std::string> output = output_path(arguments);
  const ScenarioFile file = load_scenario(arguments, console);
  Replay replay(file);
  const Result result = evaluate(replay.evaluator());
  const Advice advice = advise(file, replay.costing());
  const bool found = advice.fits || !advice.changes.empty();
  if (output && found) {
    write_whole_file(
        *output,
        to_yaml(write_scenario(advice.changes.empty()
                                   ? file.scenario
                                   : with_placement(file.scenario, advice.changes.front().placement))));
  }
  if (arguments.has("json")) {
    console.write(to_json(advice_json(file.scenario, result, advice)));
  } else {
    print_advice(replay.evaluator(), result, advice, console);
  }
  if (output && !found) console.note(fmt::format("{} was not written: nothing fits", printable(*output)));
  return found ? ExitCode::done : ExitCode::does_not_fit;
}

}  // namespace

Command fit_command() {
  return {"fit",
          "FILE",
          "the cheapest changes that make a plan fit, or that use its spare room",
          "sim fit grpo.yaml --output fitted.yaml",
          {kSetFlag, kJsonFlag, {"output", "FILE", "write the fastest scenario that fits"}},
          fit};
}

}  // namespace sim::cli
