#include "scenarios/frameworks/common/export.h"

#include <filesystem>

#include "models/architecture/presets.h"
#include "models/estimate.h"
#include "models/serving/generation_memory.h"
#include "scenarios/format/sections.h"
#include "scenarios/frameworks/common/differences.h"
#include "scenarios/frameworks/common/fewest_overrides.h"
#include "scenarios/launchable.h"
#include "scenarios/software/behaviour.h"
#include "scenarios/software/constants.h"
#include "sim/base/document/source.h"

namespace sim {
namespace {

constexpr std::string_view kReleaseComment = "# The plan is for ";

/// Throws BadValue for a job that no placement would make exportable.
void check_job(const Scenario& scenario, const Roles& roles) {
  if (roles.generate == nullptr || roles.train == nullptr)
    throw BadValue("an RL job needs a model that both generates and trains");
  if (const std::string why = why_no_plan_launches(scenario); !why.empty()) throw BadValue("{}", why);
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
  if (const auto own_check = exporter_of(*scenario.framework).check_job) own_check(scenario, roles);
}

/// Gives the file's scenario as if it named `framework`, whose releases may not be the file's own.
Scenario moved_to_framework(const ScenarioFile& file, const Framework& framework) {
  Scenario scenario = file.scenario;
  scenario.framework = &framework;
  Diagnostics unheard;
  const std::optional<Field> software = Field(file.document, unheard).find("software");
  scenario.software = software ? read_software(*software, framework) : usual_software(framework.releases);
  return scenario;
}

std::string quoted_for_shell(std::string_view word) {
  const std::size_t space = word.starts_with("--") ? word.find(' ') : std::string_view::npos;
  if (space == std::string_view::npos) return shell_word(word);
  return fmt::format("{} {}", shell_word(word.substr(0, space)), shell_word(word.substr(space + 1)));
}

std::string launch_lines(const Overrides& out) {
  std::string lines;
  for (const std::string& variable : out.environment) lines += fmt::format("export {}\n", variable);
  lines += out.command;
  for (const std::string& word : out.words) lines += " \\\n  " + quoted_for_shell(word);
  return lines + " \\\n  \"$@\"\n";
}

std::string script_of(const Scenario& scenario, const Overrides& out,
                      const std::vector<std::string>& warnings) {
  std::string script = "# Add your data, reward and logging settings, and check the models' paths.\n";
  const Framework& framework = *scenario.framework;
  if (!framework.releases.empty() && scenario.software.framework < framework.releases.back().release)
    script += fmt::format("{}{} {}. Check that your release has these keys.\n", kReleaseComment,
                          framework.title, release_text(scenario.software.framework));
  for (const std::string& warning : warnings) script += fmt::format("# Note: {}\n", printable(warning));
  for (const std::string& remark : out.remarks) script += fmt::format("# {}\n", remark);
  return script + launch_lines(out);
}

/// Hydra reads backslashes as escapes only before a quote, and at the end.
std::string quoted_for_hydra(std::string_view text) {
  std::string quoted = "'";
  std::size_t backslashes = 0;
  for (const char c : text) {
    if (c == '\'') quoted.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    quoted += c;
  }
  return quoted.append(backslashes, '\\') + '\'';
}

/// A plan that has passed the launch rules, and its overrides. Its parts refer to each other.
struct WrittenPlan {
  WrittenPlan(const ScenarioFile& file, const Framework& framework)
      : exporter(exporter_of(framework)),
        planned(moved_to_framework(file, framework)),
        scenario(planned),
        out(file) {
    // An import shows what the framework does in place of these choices, so they get a warning.
    for (Rpc& rpc : scenario.rpcs) {
      if (rpc.placement && exporter.read_back != nullptr)
        rpc.placement = without_foreign_choices(planned, rpc, *rpc.placement);
    }
    const Roles roles(scenario);
    try {
      check_job(scenario, roles);
    } catch (const BadValue& error) {
      throw BadValue("cannot export to {}: {}", framework.name, error.what());
    }
    try {
      if (const std::string why = why_refused(scenario); !why.empty()) throw BadValue("{}", why);
      out.command = exporter.add_overrides(scenario, roles, out);
    } catch (const BadValue& error) {
      const std::string advice =
          fmt::format(". `sim search --set framework={}` finds a plan that it can launch", framework.name);
      throw BadValue("cannot export to {}: {}{}", framework.name, error.what(),
                     a_search_may_mend(scenario) ? advice : "");
    }
  }

  /// `launched` is what the overrides import as, if they can be imported.
  std::vector<std::string> warnings(const std::optional<Imported>& launched) const {
    std::vector<std::string> all;
    if (launched) all = differences_from_plan(planned, read_launched(*launched, planned));
    const ModelShape& actor = scenario.shape_of(*Roles(scenario).train);
    if (actor.train_mtp && !out.trains_mtp)
      all.emplace_back("train_mtp is not exported, so the launch does not train it");
    if (actor.vision && actor.vision->frozen && !out.freezes_vision)
      all.emplace_back("vision.frozen is not exported, so the launch trains the tower");
    all.insert(all.end(), out.warnings.begin(), out.warnings.end());
    return all;
  }

  const Exporter& exporter;
  Scenario planned;
  Scenario scenario;  ///< It leaves to the framework the choices that the framework lacks.
  Overrides out;
};

}  // namespace

std::optional<Release> release_of_export(const Source& script, std::string_view title) {
  const std::string comment = fmt::format("\n{}{} ", kReleaseComment, title);
  const std::size_t at = script.text.find(comment);
  if (at == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(script.text).substr(at + comment.size());
  return parse_release(rest.substr(0, std::min(rest.find(".\n"), rest.find(". "))));
}

/// A checkpoint whose name is no preset's may have the tower of any preset of its sizes.
bool leaves_out_a_tower(const ModelShape& shape) {
  if (shape.vision) return false;
  if (const ModelShape* named = preset_by_name(shape.name)) return named->vision.has_value();
  return std::ranges::any_of(model_presets(), [&](const ModelPreset& preset) {
    return preset.shape.vision && have_one_architecture(preset.shape, shape);
  });
}

Constants constants_under(const Scenario& scenario, const Rpc& rpc) {
  const Execution& execution = *rpc.placement;
  return constants_of(scenario, scenario.cluster.pool_of(execution.mesh.first_device()).device,
                      execution.backend, scenario.calibration);
}

double share_of_a_scoring_engine(const Scenario& scenario, const Rpc& rpc, const Execution& execution) {
  Rpc served = rpc;
  served.placement = execution;
  const Constants constants = constants_under(scenario, served);
  const RpcSetup setup{scenario.shape_of(rpc),
                       scenario.cluster,
                       execution,
                       rpc.type,
                       constants,
                       behaviour_of(scenario, rpc.model, rpc.type, execution),
                       false};
  return share_that_holds(setup, estimate_rpc(setup, Sequences(rpc.workload, scenario.seed)).stages);
}

bool schedules_ahead_by_default(const Scenario& scenario, const Rpc& rpc) {
  Execution silent = *rpc.placement;
  silent.async_scheduling.reset();
  return behaviour_of(scenario, rpc.model, rpc.type, silent).engine.steps.schedules_ahead;
}

std::int64_t most_groups_in_flight(const Rpc& generate) {
  const Stream& stream = *generate.stream;
  // groups = min((1 + ahead) x prompts, concurrency / samples_per_prompt)
  double groups = std::numeric_limits<int>::max();
  if (stream.ahead) groups = std::min(groups, std::ceil((1 + *stream.ahead) * generate.workload.prompts));
  if (stream.concurrency)
    groups = std::min(
        groups, std::floor(static_cast<double>(*stream.concurrency) / generate.workload.samples_per_prompt));
  return static_cast<std::int64_t>(groups);
}

PassBehaviour pass_behaviour_of(const Scenario& scenario, const Rpc& rpc) {
  return behaviour_of(scenario, rpc.model, rpc.type, *rpc.placement).pass;
}

std::shared_ptr<const Source> Overrides::script() const {
  return decode_source("the export", launch_lines(*this));
}

std::string Overrides::plain_path_of(const Rpc& rpc) const {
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
  return printable(path);
}

std::string Overrides::path_of(const Rpc& rpc) const {
  const std::string path = plain_path_of(rpc);
  const bool is_plain = std::all_of(path.begin(), path.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
  });
  return is_plain ? path : quoted_for_hydra(path);
}

Launch export_launch(const ScenarioFile& file, const Framework& framework) {
  const WrittenPlan written(file, framework);
  Launch launch;
  try {
    std::optional<Imported> launched;
    if (written.exporter.read_back != nullptr) {
      const std::vector<std::string> models = assignments_of_models(written.planned);
      launched = written.exporter.read_back(
          written.out, {.overrides = models, .release = written.planned.software.framework});
    }
    launch.warnings = written.warnings(launched);
  } catch (const InvalidInput& error) {
    throw BadValue("{} would refuse these settings: {}: {}", framework.name, error.errors().front().path,
                   error.errors().front().message);
  }
  launch.script = script_of(written.scenario, written.out, launch.warnings);
  return launch;
}

Launch export_overrides(const ScenarioFile& file, const Framework& framework,
                        const std::shared_ptr<const Source>& launch_file, ImportOptions options) {
  if (exporter_of(framework).overrides_after == nullptr)
    throw BadValue("the launch files of {} cannot be read, so its export is only a whole script",
                   framework.name);
  check_is_of(framework, launch_file);
  WrittenPlan written(file, framework);
  options.release = written.planned.software.framework;
  const std::vector<std::string> all =
      written.exporter.overrides_after(launch_file, options, written.scenario, written.out);
  const AmendedLaunch amended(written.planned, launch_file, options);
  const auto overrides_of_own_job = [&]() -> std::vector<std::string> {
    try {
      const ScenarioFile own_file = read_scenario(amended.import_with({}).document);
      WrittenPlan own(own_file, framework);
      return own.exporter.overrides_after(launch_file, options, own.scenario, own.out);
    } catch (const InvalidInput&) {
      return {};  // The plan may be what mends the file's job.
    } catch (const BadValue&) {
      return {};
    }
  };
  const Imported launched = amended.import_with(all);
  Launch launch{.warnings = written.warnings(launched)};
  std::ranges::move(check_variables_were_used(launch_file, options), std::back_inserter(launch.warnings));
  for (const std::string& why : launched.refusals)
    launch.warnings.push_back(
        fmt::format("{} would still refuse the launch, or run it wrongly: {}", framework.name, why));
  for (const std::string& word : amended.fewest_of(all, overrides_of_own_job()))
    launch.script += quoted_for_shell(word) + '\n';
  return launch;
}

}  // namespace sim
