#include "sim/sim.h"

#include "sim/base/document/source.h"
#include "sim/base/text.h"
#include "sim/plan/replay.h"
#include "sim/plan/result_json.h"

namespace sim {
namespace {

Prediction run_source(const std::function<std::shared_ptr<const Source>()>& read,
                      const std::vector<std::string>& overrides) {
  try {
    const ScenarioFile file = read_scenario(parse_yaml(read()), overrides);
    Replay replay(file);
    const Result result = evaluate(replay.evaluator());
    const Node json = result_json(replay.evaluator(), result);
    Prediction prediction{.fits = result.fits(),
                          .step_s = result.step.count(),
                          .makespan_s = Seconds(result.makespan).count(),
                          .peak_bytes = std::stoll(json.find("peak_bytes")->scalar),
                          .headroom_bytes = std::stoll(json.find("headroom_bytes")->scalar),
                          .json = to_json(json)};
    for (const Diagnostic& warning : file.warnings) prediction.warnings.push_back(warning.render());
    return prediction;
  } catch (const InvalidInput& error) {
    throw ScenarioError(error.what());
  } catch (const BadValue& error) {
    throw ScenarioError(error.what());
  }
}

}  // namespace

Prediction run_scenario_file(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return run_source([&] { return read_source(path); }, overrides);
}

Prediction run_scenario_text(std::string_view yaml, const std::vector<std::string>& overrides) {
  return run_source([&] { return decode_source("<text>", std::string(yaml)); }, overrides);
}

}  // namespace sim
