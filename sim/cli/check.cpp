#include "sim/api/check.h"

#include "sim/cli/options.h"

namespace sim::cli {
namespace {

ExitCode check(const Arguments& arguments, const Console& console) {
  const api::CheckOptions options{.scenario = scenario_of(arguments)};
  const api::CheckResult result = api::check(options, monitor_on(console));
  if (arguments.has("resolved")) {
    console.write(arguments.has("json") ? to_json(result.resolved()) : to_yaml(result.resolved()));
  } else if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    console.line("{} is valid{}", printable(options.scenario.input.name()),
                 result.is_placed() ? "" : ", but needs a placement for every RPC before it can run");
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
