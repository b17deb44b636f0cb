#include "scenarios/frameworks/common/export.h"

#include <filesystem>

#include "models/architecture/presets.h"
#include "scenarios/format/placement.h"
#include "scenarios/format/sections.h"
#include "scenarios/frameworks/common/draft.h"
#include "scenarios/launchable.h"
#include "sim/base/document/source.h"

namespace sim {
namespace {

/// Reads the overrides back, and names each setting of the plan that they do not carry.
std::vector<std::string> differences_after_import(const Scenario& scenario, const Roles& roles,
                                                  const Overrides& out) {
  std::vector<std::string> sets;
  for (const auto& [role, rpc] : {std::pair("actor", roles.train),
                                  {"ref", roles.ref_log_prob},
                                  {"critic", roles.train_critic},
                                  {"reward", roles.reward}}) {
    if (rpc != nullptr && (rpc == roles.train || rpc->model != roles.train->model))
      sets.push_back(fmt::format("models.{}={}", role, to_json(write_model(scenario.shape_of(*rpc)))));
  }
  const Framework& framework = *scenario.framework;
  const Imported imported = exporter_of(framework).read_back(out, {.overrides = sets});
  const Scenario launched = read_scenario(imported.document).scenario;
  const Roles launched_roles(launched);
  std::vector<std::string> differences;
  for (std::size_t role = 0; role < roles.all().size(); ++role) {
    const Rpc* planned = roles.all()[role];
    const Rpc* real = launched_roles.all()[role];
    if (planned == nullptr || real == nullptr) continue;
    const Node got = write_execution(*real->placement, *real);
    for (const Entry& key : write_execution(*planned->placement, *planned).entries) {
      const Node* value = got.find(key.key);
      const bool is_same_split =
          key.key == "stage_layers" &&
          layers_per_virtual_stage(*planned->placement, scenario.shape_of(*planned).layers) ==
              layers_per_virtual_stage(*real->placement, scenario.shape_of(*planned).layers);
      if (key.key == "mesh" || key.key == "sync" || is_same_split ||
          (value != nullptr && flow_text(*value) == flow_text(key.value)))
        continue;
      differences.push_back(
          fmt::format("{} runs {} with {}, where the plan has {}", framework.name, planned->name,
                      value != nullptr ? fmt::format("{}: {}", key.key, flow_text(*value)) : "no " + key.key,
                      flow_text(key.value)));
    }
  }
  return differences;
}

/// Throws BadValue for a job that no placement would make exportable.
void check_job(const Scenario& scenario, const Roles& roles) {
  if (roles.generate == nullptr || roles.train == nullptr)
    throw BadValue("an RL job needs a model that both generates and trains");
  if (!roles.others.empty())
    throw BadValue("it has no place for the RPC {}", in_quotes(roles.others.front()->name));
  if ((roles.values == nullptr) != (roles.train_critic == nullptr))
    throw BadValue("a critic needs both an infer and a train RPC");
  if (roles.ref_log_prob != nullptr && is_engine(roles.ref_log_prob->placement->backend))
    throw BadValue(
        "{} scores on an inference engine, as a teacher does, and only a reward model is exported so",
        in_quotes(roles.ref_log_prob->name));
  for (const Rpc* rpc : roles.all()) {
    if (rpc != nullptr && (!rpc->workload.complete() || !scenario.shape_of(*rpc).known()))
      throw BadValue("{} needs a model with a shape, and a whole workload", in_quotes(rpc->name));
  }
}

}  // namespace

std::string Overrides::path_of(const Rpc& rpc) const {
  const Model& model = file_.scenario.models[rpc.model];
  std::string path = model.shape.name;
  if (const Node* config = file_.document.find("models")->find(model.role)->find("config");
      config != nullptr && path.find('/') == std::string::npos) {
    const std::filesystem::path written =
        std::filesystem::path(config->position.source ? config->position.source->folder : "") /
        config->scalar;
    path = std::filesystem::absolute(written.extension() == ".json" ? written.parent_path() : written)
               .lexically_normal();
  }
  for (const ModelPreset& preset : model_presets()) {
    if (preset.shape.name == path) path = preset.hub_name;
  }
  const bool is_plain = std::all_of(path.begin(), path.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
  });
  return is_plain ? path : fmt::format("'{}'", printable(path));
}

Launch export_launch(const ScenarioFile& file, const Framework& framework) {
  const Exporter& exporter = exporter_of(framework);
  Scenario scenario = file.scenario;
  scenario.framework = &framework;
  const Roles roles(scenario);
  Overrides out(file);
  std::string command;
  Launch launch;
  try {
    check_job(scenario, roles);
  } catch (const BadValue& error) {
    throw BadValue("cannot export to {}: {}", framework.name, error.what());
  }
  try {
    if (const std::string why = why_not_launchable(scenario); !why.empty()) throw BadValue("{}", why);
    command = exporter.add_overrides(scenario, roles, out);
    if (exporter.read_back != nullptr) launch.warnings = differences_after_import(scenario, roles, out);
  } catch (const InvalidInput& error) {
    throw BadValue("{} would refuse these settings: {}: {}", framework.name, error.errors().front().path,
                   error.errors().front().message);
  } catch (const BadValue& error) {
    throw BadValue(
        "cannot export to {0}: {1}. `sim search --set framework={0}` finds a plan that it can launch",
        framework.name, error.what());
  }
  launch.script = "# Add your data, reward and logging settings, and check the models' paths.\n";
  for (const std::string& warning : launch.warnings)
    launch.script += fmt::format("# Note: {}\n", printable(warning));
  launch.script += command;
  for (const std::string& word : out.words) launch.script += " \\\n  " + shell_word(word);
  launch.script += " \\\n  \"$@\"\n";
  return launch;
}

}  // namespace sim
