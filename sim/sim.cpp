#include "sim/sim.h"

#include "sim/api/run.h"

namespace sim {
namespace {

Prediction predict(api::ScenarioInput scenario) {
  try {
    std::vector<std::string> warnings;
    const api::RunResult run =
        api::run({.scenario = std::move(scenario)},
                 {.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
    const Result& result = run.simulation.result();
    return {.fits = result.fits(),
            .step_s = result.step.count(),
            .makespan_s = Seconds(result.makespan).count(),
            .peak_bytes = result.peak().count(),
            .headroom_bytes = result.tightest().headroom().count(),
            .json = to_json(run.json()),
            .warnings = std::move(warnings)};
  } catch (const InvalidInput& error) {
    throw ScenarioError(error.what());
  } catch (const BadValue& error) {
    throw ScenarioError(error.what());
  }
}

}  // namespace

Prediction run_scenario_file(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return predict({api::Input::file(path), overrides});
}

Prediction run_scenario_text(std::string_view yaml, const std::vector<std::string>& overrides) {
  return predict({api::Input::text(std::string(yaml)), overrides});
}

}  // namespace sim
