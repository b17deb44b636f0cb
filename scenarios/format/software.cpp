#include "scenarios/format/sections.h"
#include "scenarios/software/behaviour.h"

namespace sim {
namespace {

Release read_release(const Field& field, std::span<const KnownRelease> known) {
  const Release given = parse_release(trim(field.text()));
  const Release nearest = nearest_known(known, given);
  if (nearest != given) {
    field.warn(fmt::format("the known releases of {} run from {} to {}, so this is taken as {}", field.key(),
                           release_text(known.front().release), release_text(known.back().release),
                           release_text(nearest)));
  }
  return nearest;
}

/// Gives the scenario's software as it would be if it named no backend's release.
Software usual_for(const Scenario& scenario) {
  return usual_software(scenario.framework->releases, scenario.software.date, scenario.software.framework);
}

void warn_of_an_early_date(const Field& software, const Scenario& scenario) {
  const auto warn_if_before = [&](std::string_view name, std::span<const KnownRelease> known,
                                  const Release& used) {
    if (software.has(name) || known.front().date <= *scenario.software.date || used != known.front().release)
      return;
    software.at({"date"}).warn(fmt::format("no release of {} is known before {}, so its {} is used", name,
                                           month_text(known.front().date), release_text(used)));
  };
  const Framework& framework = *scenario.framework;
  if (!framework.releases.empty())
    warn_if_before(framework.name, framework.releases, scenario.software.framework);
  for (const VersionedBackend& one : versioned_backends()) {
    if (may_use(scenario, one.backend))
      warn_if_before(name_of(one.backend), one.known, scenario.software.backends.*one.release);
  }
}

}  // namespace

std::vector<std::string> software_names() {
  std::vector<std::string> names{"date"};
  for (const Framework* framework : frameworks()) {
    if (!framework->releases.empty()) names.emplace_back(framework->name);
  }
  for (const VersionedBackend& one : versioned_backends()) names.emplace_back(name_of(one.backend));
  return names;
}

Software read_software(const Field& field, const Framework& framework) {
  const std::vector<std::string> names = software_names();
  std::optional<Month> date;
  std::optional<Release> own;
  std::vector<std::pair<Release BackendReleases::*, Release>> given;
  for (const Field& entry : field.entries()) {
    const auto backends = versioned_backends();
    const auto backend = std::find_if(backends.begin(), backends.end(), [&](const VersionedBackend& one) {
      return name_of(one.backend) == entry.key();
    });
    entry.attempt([&] {
      if (std::count(names.begin(), names.end(), entry.key()) == 0) {
        entry.unknown_key(names);
      } else if (entry.key() == "date") {
        date = parse_month(entry.text());
      } else if (backend != backends.end()) {
        given.emplace_back(backend->release, read_release(entry, backend->known));
      } else if (entry.key() == framework.name) {
        own = read_release(entry, framework.releases);
      } else {
        parse_release(trim(entry.text()));
        entry.warn(fmt::format("has no effect: the framework is {}", framework.name));
      }
    });
  }
  Software software = usual_software(framework.releases, date, own);
  for (const auto& [member, release] : given) software.backends.*member = release;
  return software;
}

void warn_of_idle_software(const Field& field, const Scenario& scenario) {
  const Software usual = usual_for(scenario);
  for (const VersionedBackend& one : versioned_backends()) {
    if (!may_use(scenario, one.backend) &&
        scenario.software.backends.*one.release != usual.backends.*one.release)
      field.at({name_of(one.backend)})
          .warn(fmt::format("has no effect: no estimate uses {}", name_of(one.backend)));
  }
  if (scenario.software.date) warn_of_an_early_date(field, scenario);
}

Node write_software(const Scenario& scenario) {
  const Software& software = scenario.software;
  const Software usual = usual_for(scenario);
  Node node = Node::map();
  if (software.date) node.set("date", Node::text(month_text(*software.date)));
  if (!scenario.framework->releases.empty())
    node.set(scenario.framework->name, Node::text(release_text(software.framework)));
  for (const VersionedBackend& one : versioned_backends()) {
    const Release& release = software.backends.*one.release;
    if (may_use(scenario, one.backend) || release != usual.backends.*one.release)
      node.set(name_of(one.backend), Node::text(release_text(release)));
  }
  return node;
}

std::vector<KeySection> software_sections() {
  static const Keys<Software> keys{
      {{"date", "none", "`YYYY-MM`: when the job's software was current"}},
      {{"NAME", "what the framework ships with; else the newest at `date`; else the newest known",
        "the release of the framework, or of `vllm`, `sglang`, `trtllm` or `megatron` (Megatron-Core), such "
        "as `0.10`"}},
  };
  return {{"software", keys}};
}

}  // namespace sim
