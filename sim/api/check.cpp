#include "sim/api/check.h"

#include "scenarios/writer.h"
#include "sim/simulate.h"

namespace sim::api {

Node CheckResult::resolved() const { return write_scenario(file.scenario); }

Node CheckResult::json() const {
  Node warnings = Node::list();
  for (const Diagnostic& warning : file.warnings) {
    warnings.items.push_back(
        Node::map({{"path", Node::text(warning.path)}, {"message", Node::text(warning.message)}}));
  }
  return Node::map({{"valid", Node::boolean(true)},
                    {"placed", Node::boolean(is_placed())},
                    {"warnings", std::move(warnings)}});
}

CheckResult check(const CheckOptions& options, const Monitor& monitor) {
  ScenarioFile file = load_scenario(options.scenario, monitor, {}, Placements::optional);
  if (file.scenario.is_placed()) {
    check_can_simulate(file);
  } else {
    check_instance_count(file, std::ssize(file.scenario.rpcs));
  }
  return {std::move(file)};
}

}  // namespace sim::api
