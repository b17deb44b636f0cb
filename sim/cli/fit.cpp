#include "sim/api/fit.h"

#include "sim/base/quantity_text.h"
#include "sim/cli/options.h"
#include "sim/cli/summary.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

/// The warning is a shell's comment, so the whole can be pasted.
std::string flags_of(const Change& change) {
  const std::string chance = chance_text(change.overflow_chance);
  if (chance.empty()) return change.flags();
  return fmt::format("{}  # chance of running out of memory later: {}", change.flags(), chance);
}

void print_changes(const Result& result, const Advice& advice, const Console& console) {
  console.line("\n{}", advice.fits ? "Each of these still fits, and is faster:"
                                   : "Each of these makes it fit, fastest first:");
  TextTable table({">step", ">", ">peak", ">to spare", "flags"});
  for (const Change& change : advice.changes) {
    table.add({rounded_text(change.step), fmt::format("{:+.1f}%", 100 * (change.step / result.step - 1)),
               rounded_text(change.peak), rounded_text(change.headroom), flags_of(change)});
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
                 printable(flags_of(advice.growth->change)));
  } else {
    console.line("\nNo change was found that fits, on this cluster or on more nodes.");
  }
  if (advice.fewest_stages.empty()) return;
  console.line("\nThe fewest pipeline stages that fit:");
  TextTable table({"RPC", ">pp", ">step", ">to spare", "flags"});
  for (const auto& [rpc, pp, change] : advice.fewest_stages) {
    table.add({scenario.rpcs[rpc].name, std::to_string(pp), rounded_text(change.step),
               rounded_text(change.headroom), change.assignments.empty() ? "as it is" : flags_of(change)});
  }
  table.print(console);
}

ExitCode fit(const Arguments& arguments, const Console& console) {
  const std::optional<std::string> output = arguments.text("output");
  const api::FitResult result =
      api::fit({.scenario = scenario_of(arguments), .output = output}, monitor_on(console));
  if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    if (!result.made_legal_by.empty()) {
      console.line("The layout is illegal. These figures are for the nearest legal one: {}",
                   printable(Change{.assignments = result.made_legal_by}.flags()));
    }
    print_advice(result.simulation.evaluator(), result.simulation.result(), result.advice, console);
  }
  if (output && !result.found())
    console.note(fmt::format("{} was not written: nothing fits", printable(*output)));
  return verdict(result.found());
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
