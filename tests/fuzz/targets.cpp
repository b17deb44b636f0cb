#include "tests/fuzz/targets.h"

#include <fstream>

#include <unistd.h>

#include "models/architecture/module_tree.h"
#include "scenarios/format/sections.h"
#include "scenarios/frameworks/areal/allocation.h"
#include "scenarios/frameworks/common/console_text.h"
#include "scenarios/frameworks/common/draft.h"
#include "scenarios/hugging_face.h"
#include "scenarios/lengths_file.h"
#include "scenarios/writer.h"
#include "sim/base/document/source.h"
#include "sim/calibrate/logged_workload.h"
#include "sim/plan/replay.h"
#include "topology/hostlist.h"
#include "topology/mesh_syntax.h"

namespace sim::fuzz {
namespace {

bool is_accepted(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const BadValue&) {
    return false;
  } catch (const InvalidInput&) {
    return false;
  }
}

/// `holds` reads back what was written, so a refusal is a finding too.
void require(std::string_view property, const std::function<bool()>& holds) {
  bool held = false;
  if (!is_accepted([&] { held = holds(); }) || !held) throw std::logic_error(std::string(property));
}

struct ScratchFolder {
  ScratchFolder() { std::filesystem::create_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("sim-fuzz-{}", ::getpid());
};

Node yaml_of(const std::string& bytes) { return parse_yaml(decode_source("input", bytes)); }

/// Larger ones are only slower.
bool is_small(const Scenario& scenario) {
  const auto has_small_batch = [](const Rpc& rpc) { return rpc.workload.sequences() <= 2048; };
  return scenario.iterations <= 64 && scenario.cluster.devices() <= 256 &&
         std::all_of(scenario.rpcs.begin(), scenario.rpcs.end(), has_small_batch);
}

void scenario(const std::string& bytes) {
  const ScenarioFile file = read_scenario(yaml_of(bytes), {}, Placements::optional);
  if (!is_small(file.scenario)) return;
  const std::string resolved = to_yaml(write_scenario(file.scenario));
  require("a resolved scenario reads back as it is", [&] {
    return to_yaml(write_scenario(read_scenario(yaml_of(resolved), {}, Placements::optional).scenario)) ==
           resolved;
  });
  if (file.scenario.is_placed()) evaluate(Replay(file).evaluator());
}

template <class Quantity>
bool is_quantity(const std::string& text, Quantity (*parse)(std::string_view)) {
  return is_accepted([&] {
    const std::string exact = exact_text(parse(text));
    require("a quantity reads back as it is", [&] { return exact_text(parse(exact)) == exact; });
  });
}

void quantities(const std::string& bytes) {
  const auto accepted = {is_quantity(bytes, parse_duration),       is_quantity(bytes, parse_bytes),
                         is_quantity(bytes, parse_bandwidth),      is_quantity(bytes, parse_flop_rate),
                         is_accepted([&] { parse_count(bytes); }), is_accepted([&] { parse_number(bytes); })};
  if (std::count(accepted.begin(), accepted.end(), true) == 0)
    parse_lengths(decode_source("input", bytes), std::nullopt, "response_length");
}

void meshes(const std::string& bytes) {
  static const Cluster cluster = [] {
    Diagnostics unheard;
    const Node pools =
        yaml_of("pools: [{device: h20, nodes: 4, hosts: 'gpu[01-04]'}, {device: h200, nodes: 9}]");
    return read_cluster(Field(pools, unheard));
  }();
  const auto accepted = {is_accepted([&] { expand_hostlist(bytes); }),
                         is_accepted([&] { areal::parse_allocation(bytes); })};
  const bool is_mesh = is_accepted([&] {
    const Mesh mesh = MeshParser(cluster).parse(bytes);
    require("a mesh reads back as it is",
            [&] { return MeshParser(cluster).parse(mesh.to_string()) == mesh; });
  });
  if (!is_mesh && std::count(accepted.begin(), accepted.end(), true) == 0) throw BadValue("none of them");
}

void config(const std::string& bytes) {
  const ModelShape shape = shape_of_config(yaml_of(bytes));
  const Node written = write_model(shape);
  Diagnostics diagnostics;
  read_model(Field(written, diagnostics));
  diagnostics.throw_errors();
  require("a model has parameters", [&] { return count_parameters(shape) > 0; });
}

/// What follows the marker becomes the file `other` beside the launch file, for it to source or inherit from.
std::shared_ptr<const Source> launch_file_of(const std::string& bytes) {
  constexpr std::string_view kMarker = "\n=== other\n";
  const std::size_t end = bytes.find(kMarker);
  if (end == std::string::npos) return decode_console_text("input", bytes);
  static const ScratchFolder folder;
  std::ofstream(folder.path / "other", std::ios::binary) << bytes.substr(end + kMarker.size());
  return decode_console_text(folder.path / "input", bytes.substr(0, end + 1), folder.path);
}

/// Each importer's `recognise` sees the file too, as under `sim import FILE`.
template <const Framework& kFramework>
void launch(const std::string& bytes) {
  const auto source = launch_file_of(bytes);
  is_accepted([&] { recognise_framework(source); });
  const Imported imported = importer_of(kFramework).import_job(source, {});
  read_scenario(yaml_of(to_yaml(as_written(imported.document))));
}

void logs(const std::string& bytes) {
  const auto source = decode_console_text("input", bytes);
  if (const std::size_t start = source->text.find_first_of("{["); start != std::string::npos)
    is_accepted([&] { parse_printed_value(source, start); });
  logged_lengths(read_log(verl::kDescription, source).steps, &LoggedStep::responses, 1024, {.groups = 512});
}

}  // namespace

std::span<const Target> targets() {
  static constexpr auto kTargets = std::to_array<Target>({{"scenario", scenario},
                                                          {"quantities", quantities},
                                                          {"meshes", meshes},
                                                          {"config", config},
                                                          {"shell", launch<verl::kDescription>},
                                                          {"areal", launch<areal::kDescription>},
                                                          {"nemo-rl", launch<nemo_rl::kDescription>},
                                                          {"slime", launch<slime::kDescription>},
                                                          {"skyrl", launch<skyrl::kDescription>},
                                                          {"openrlhf", launch<openrlhf::kDescription>},
                                                          {"prime-rl", launch<prime_rl::kDescription>},
                                                          {"logs", logs}});
  return kTargets;
}

bool accepts(const Target& target, const std::string& bytes) {
  return is_accepted([&] { target.read(bytes); });
}

}  // namespace sim::fuzz
