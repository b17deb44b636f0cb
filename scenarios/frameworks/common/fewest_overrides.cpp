#include "scenarios/frameworks/common/fewest_overrides.h"

#include "scenarios/format/sections.h"
#include "scenarios/frameworks/common/differences.h"
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/reader.h"

namespace sim {
namespace {

bool is_a_path(std::string_view word) {
  return key_of_override(word).ends_with("path") || word.starts_with("--model.name ");
}

}  // namespace

AmendedLaunch::AmendedLaunch(const Scenario& plan, std::shared_ptr<const Source> launch_file,
                             ImportOptions options)
    : plan_(plan),
      launch_file_(std::move(launch_file)),
      options_(std::move(options)),
      models_(assignments_of_models(plan)) {}

Imported AmendedLaunch::import_with(std::span<const std::string> overrides) const {
  ImportOptions options = options_;
  options.overrides = models_;
  options.appended = overrides;
  return importer_of(*plan_.framework).import_job(launch_file_, options);
}

std::optional<AmendedLaunch::Signature> AmendedLaunch::signature_with(
    std::span<const std::string> overrides) const {
  try {
    Imported imported = import_with(overrides);
    const Scenario job = read_launched(imported, plan_);
    // The rest of the document has one spelling, but a placement may spell out what has no effect.
    imported.document.erase("placement");
    Node* rpcs = imported.document.find("rpcs");
    const bool is_compared_as_a_stream = job.streaming_rpc() && rpcs != nullptr;
    if (is_compared_as_a_stream)
      rpcs->find("generate")->set("stream", stream_in_force(job.rpcs[*job.streaming_rpc()]));
    std::string text = to_json(imported.document);
    for (const Rpc& rpc : job.rpcs) {
      // Settings say which RPCs share devices, but not which devices those are.
      const auto first_there = std::ranges::find(job.rpcs, rpc.placement->mesh,
                                                 [](const Rpc& other) { return other.placement->mesh; });
      Node settings = settings_in_force(job, rpc);
      settings.set("mesh", Node::text(first_there->name));
      text += to_json(settings);
    }
    return Signature{std::move(text), std::move(imported.refusals), std::move(imported.unstated)};
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

std::vector<std::string> AmendedLaunch::paths_of_other_models(
    const std::vector<std::string>& overrides) const {
  // Gives the models that the paths name, or nothing if one is unknown here.
  const auto models_with =
      [&](const std::vector<std::string>& words) -> std::optional<std::vector<ModelShape>> {
    ImportOptions options = options_;
    options.appended = words;
    try {
      const Node document = importer_of(*plan_.framework).import_job(launch_file_, options).document;
      Diagnostics unheard;
      std::vector<ModelShape> shapes;
      for (const Field& model : Field(document, unheard).at({"models"}).entries())
        shapes.push_back(read_model(model));
      return shapes;
    } catch (const InvalidInput&) {
      return std::nullopt;
    }
  };
  std::vector<std::string> paths;
  std::vector<std::string> kept;
  std::ranges::partition_copy(overrides, std::back_inserter(paths), std::back_inserter(kept), is_a_path);
  const std::optional<std::vector<ModelShape>> planned = models_with(overrides);
  // A path that cannot be looked up is taken to be that of the plan's model.
  if (!planned) return {};
  std::vector<std::string> needed;
  for (auto path = paths.begin(); path != paths.end(); ++path) {
    std::vector<std::string> others = kept;
    others.insert(others.end(), needed.begin(), needed.end());
    others.insert(others.end(), path + 1, paths.end());
    const std::optional<std::vector<ModelShape>> own = models_with(others);
    if (own && !std::ranges::equal(*own, *planned, have_one_architecture)) needed.push_back(*path);
  }
  return needed;
}

std::vector<std::string> AmendedLaunch::fewest_of(std::vector<std::string> overrides,
                                                  const std::vector<std::string>& restated) const {
  const std::vector<std::string> paths = paths_of_other_models(overrides);
  const std::optional<Signature> wanted = signature_with(overrides);
  // The job that the plan was imported from keeps what the plan has no key for.
  if (const std::optional<Signature> own = signature_with({});
      own && wanted && own->job == wanted->job && own->refusals == wanted->refusals && paths.empty())
    return {};
  // Where an import only approximates the file's settings, many overrides together may restate them in
  // another form.
  std::vector<std::string> changed = overrides;
  std::erase_if(changed, [&](const std::string& word) {
    const bool is_unstated =
        wanted && std::ranges::count(wanted->unstated, key_of_override(word), key_of_override) > 0;
    return std::ranges::count(restated, word) > 0 && std::ranges::count(paths, word) == 0 && !is_unstated;
  });
  if (signature_with(changed) == wanted) overrides = std::move(changed);
  // Leaves out those two, which may be one, if the job stays the same.
  const auto drops = [&](std::size_t first, std::size_t second) {
    std::vector<std::string> fewer;
    for (std::size_t index = 0; index < overrides.size(); ++index) {
      if ((index != first && index != second) || std::ranges::count(paths, overrides[index]) > 0)
        fewer.push_back(overrides[index]);
    }
    if (fewer.size() == overrides.size() || signature_with(fewer) != wanted) return false;
    overrides = std::move(fewer);
    return true;
  };
  for (std::size_t before = 0; before != overrides.size();) {
    before = overrides.size();
    for (std::size_t index = 0; index < overrides.size();) index += drops(index, index) ? 0 : 1;
    // Two may only restate a setting together, as when one unsets a key and the other gives its value another
    // key.
    for (std::size_t first = 0; first < overrides.size(); ++first) {
      for (std::size_t second = first + 1; second < overrides.size();) second += drops(first, second) ? 0 : 1;
    }
  }
  return overrides;
}

}  // namespace sim
