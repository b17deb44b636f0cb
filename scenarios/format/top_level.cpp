#include "scenarios/copies.h"
#include "scenarios/format/limits.h"
#include "scenarios/format/sections.h"
#include "scenarios/software/behaviour.h"

namespace sim {
namespace {

Node write_models(const Scenario& scenario) {
  Node models = Node::map();
  for (const Model& model : scenario.models) models.entries.push_back({model.role, write_model(model.shape)});
  return models;
}

Node write_placement(const Scenario& scenario) {
  const std::vector<const Execution*> executions = placements_of(scenario);
  const bool all_placed = scenario.is_placed();
  const Copies copies = all_placed ? Copies(scenario) : Copies();
  Node placement = Node::map();
  for (int index = 0; index < std::ssize(scenario.rpcs); ++index) {
    if (executions[index] == nullptr) continue;
    Node entry = write_execution(with_framework_defaults(scenario, scenario.rpcs[index], *executions[index]),
                                 scenario.rpcs[index]);
    if (all_placed && !copies.names_follower(index)) entry.erase("sync");
    placement.entries.push_back({scenario.rpcs[index].name, std::move(entry)});
  }
  return placement.entries.empty() ? Node() : placement;
}

Node write_candidates(const Scenario& scenario) {
  Node candidates = Node::map();
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.candidates.empty()) continue;
    Node& list = candidates.set(rpc.name, Node::list());
    for (const Execution& execution : rpc.candidates) list.items.push_back(write_execution(execution, rpc));
  }
  return candidates.entries.empty() ? Node() : candidates;
}

void read_caveats(const Field& field, Scenario& scenario) {
  for (const Field& item : field.items()) scenario.caveats.push_back(item.text());
}

Node write_caveats(const Scenario& scenario) {
  Node list = Node::list();
  for (const std::string& caveat : scenario.caveats) list.items.push_back(Node::text(caveat));
  return list.items.empty() ? Node() : list;
}

Node unless_empty(Node map) { return map.entries.empty() ? Node() : std::move(map); }

Key<Scenario> framework_key() {
  static const std::string fallback = fmt::format("`{}`", kBareBackends->name);
  static const std::string help = [] {
    std::vector<std::string> names = framework_names();
    std::erase(names, kBareBackends->name);
    return fmt::format("or `{}`: adds its overheads and habits to estimates", fmt::join(names, "`, `"));
  }();
  return {{"framework", fallback, help, {.kind = ValueForm::Kind::choice, .choices = framework_names()}},
          [](const Field& field, Scenario& scenario) { scenario.framework = &find_framework(field.text()); },
          [](const Scenario& scenario) { return Node::text(scenario.framework->name); }};
}

}  // namespace

const Keys<Scenario>& search_keys() {
  static const Keys<Scenario> keys{
      {{"candidates", "none", "for an RPC's name, the placement entries that a search may choose from"},
       {},
       write_candidates},
      {{"allow", "any",
        "for an RPC's name or `all`, and then for a key of `placement`, the values that a search may choose "
        "from"},
       {},
       write_limits},
  };
  return keys;
}

const Keys<Scenario>& top_level_keys() {
  using S = Scenario;
  static const Keys<S> keys{
      {{"version", "1", "of this format"}, {}, [](const S&) { return Node::integer(kScenarioVersion); }},
      value_key({"name", "none", "a free title"}, &S::name),
      framework_key(),
      {{"software", "the newest known", "the releases of the framework and its backends"},
       {},
       [](const S& s) { return unless_empty(write_software(s)); }},
      {{"cluster", "required", "the devices and their links"},
       {},
       [](const S& s) { return write_cluster(s.cluster); }},
      {{"models", "required",
        "for each role, a preset, a Hub name, a map, or `{}` if all its costs are given"},
       {},
       write_models},
      {{"workload", "required to estimate", "the batch of a step"}, {}, write_workload},
      {{"algorithm", "none",
        "writes `rpcs` (`sim list algorithms`); entries there then change or add to them"}},
      {{"rpcs", "required without `algorithm`", "the calls of a step, by name"}, {}, write_rpcs},
      {{"placement", "required", "for each RPC but host RPCs, where and how it runs"}, {}, write_placement},
      {{"calibration", "none", "by owner, constants that replace the built-in ones (`sim list constants`)"},
       {},
       [](const S& s) { return unless_empty(write_calibration(s.calibration)); }},
      {{"search", "none", "limits on a search"},
       {},
       [](const S& s) { return unless_empty(write_keys(search_keys(), s)); }},
      {{"caveats", "none",
        "a list of texts that every answer repeats, such as what an import could not model"},
       read_caveats,
       write_caveats},
  };
  return keys;
}

std::vector<KeySection> all_key_sections() {
  std::vector<KeySection> all{{"top level", top_level_keys()}};
  for (const auto& sections : {software_sections(), cluster_sections(), model_sections(), workload_sections(),
                               rpc_sections(), placement_sections()}) {
    all.insert(all.end(), sections.begin(), sections.end());
  }
  all.emplace_back("search", search_keys());
  return all;
}

}  // namespace sim
