#include "sim/api/input.h"

#include <fstream>
#include <iostream>

#include "analysis/trace/trace_file.h"
#include "scenarios/frameworks/common/console_text.h"
#include "scenarios/frameworks/framework.h"
#include "scenarios/hugging_face.h"
#include "sim/base/document/overrides.h"
#include "sim/base/output_file.h"

namespace sim::api {
namespace {

constexpr std::size_t kLargestLog = std::size_t{256} << 20;

std::string read_to_end(std::istream& stream, std::string_view name, std::size_t largest_text) {
  std::string bytes;
  for (std::string block(1 << 20, '\0'); stream;) {
    stream.read(block.data(), std::ssize(block));
    bytes.append(block.data(), stream.gcount());
    if (bytes.size() > largest_text && !is_hdf5(bytes))
      throw BadValue("{} is larger than the limit of {} MiB", in_quotes(name), largest_text >> 20);
  }
  return bytes;
}

/// A model may be named by its folder, or by its name on the Hub. Either has a slash.
void add_model_configs(const Node& node, std::vector<std::filesystem::path>& files) {
  for (const Entry& entry : node.entries) add_model_configs(entry.value, files);
  if (node.scalar.find('/') == std::string::npos) return;
  const std::filesystem::path start = node.position.source ? node.position.source->folder : "";
  const std::string_view name = trim(node.scalar);
  for (const auto& folder : {folder_with_config(start / name), find_in_hub_cache(name)}) {
    if (folder) files.push_back(*folder / "config.json");
  }
}

std::vector<std::filesystem::path> files_needed_by(const Node& document) {
  constexpr std::string_view kConfig = "config.json";
  std::vector<std::filesystem::path> named = files_named_in(document);
  add_model_configs(document, named);
  std::vector<std::filesystem::path> files = named;
  // A model's quantisation may be described beside its config.
  for (std::string name : named) {
    if (name.ends_with(kConfig)) files.emplace_back(name.insert(name.size() - kConfig.size(), "hf_quant_"));
  }
  return files;
}

/// A newcomer's first try is their own launch file, whose errors as a scenario would not tell them what to
/// do.
void refuse_launch_file(const std::shared_ptr<const Source>& source) {
  // Every scenario has this key, and its caveats may well quote a framework's.
  for (const std::string_view key : {"models:", "\"models\""}) {
    if (source->text.find(key) != std::string::npos) return;
  }
  for (const Framework* framework : frameworks()) {
    if (framework->importer && framework->importer->recognise(source) == Likeness::strong)
      throw InvalidInput({source}, "",
                         fmt::format("this is a launch file or a log of {}; make a scenario of it with "
                                     "`sim import FILE --output job.yaml`",
                                     framework->title));
  }
}

}  // namespace

Input Input::file(const std::filesystem::path& path) { return {Kind::file, path.string()}; }
Input Input::standard_input() { return {Kind::standard_input, "<stdin>"}; }
Input Input::text(std::string bytes) { return {Kind::text, "<text>", std::move(bytes)}; }
Input Input::tree(const Node& document) { return text(to_yaml(document)); }

std::string Input::stem() const {
  if (kind_ == Kind::file) return std::filesystem::path(name_).stem().string();
  return is_standard_input() ? "stdin" : "text";
}

std::string Input::folder() const { return std::filesystem::path(name_).parent_path().string(); }

std::string Input::read_bytes(std::size_t largest_text) const {
  if (kind_ == Kind::text) return bytes_;
  if (is_standard_input()) return read_to_end(std::cin, "-", largest_text);
  if (std::error_code ignored; std::filesystem::is_directory(name_, ignored))
    throw BadValue("cannot read {}: it is a folder", in_quotes(name_));
  std::ifstream stream(name_, std::ios::binary);
  if (!stream) throw BadValue("cannot read {}: {}", in_quotes(name_), std::generic_category().message(errno));
  return read_to_end(stream, name_, largest_text);
}

std::shared_ptr<const Source> Input::read_text() const {
  if (kind_ == Kind::text) return decode_source(name_, bytes_);
  return is_standard_input() ? read_source(name_, std::cin) : read_source(std::filesystem::path(name_));
}

std::shared_ptr<const Source> Input::read_console_text() const {
  return decode_console_text(name_, read_bytes(kLargestLog), folder());
}

void Input::protect_from(const OutputPath& output) const {
  if (!output || kind_ == Kind::text) return;
  std::error_code either_is_missing;
  if (std::filesystem::equivalent(is_standard_input() ? "/dev/stdin" : name_, *output, either_is_missing))
    throw BadValue("writing {} would overwrite the input; choose another name", in_quotes(output->string()));
}

void protect_files_named_in(const Node& document, const OutputPath& output) {
  if (!output) return;
  for (const std::filesystem::path& path : files_needed_by(document)) Input::file(path).protect_from(output);
}

void protect_files_named_by(const std::string& assignment, const Node& document, const OutputPath& output) {
  if (!output) return;
  Node added{.kind = Node::Kind::map, .position = document.position};
  try {
    apply_override(added, assignment);
  } catch (const InvalidInput&) {
    // It names no file, and whoever applies it to the scenario reports what is wrong with it.
    return;
  }
  protect_files_named_in(added, output);
}

ScenarioFile load_scenario(const ScenarioInput& scenario, const Monitor& monitor, const OutputPath& output,
                           Placements placements, IllegalLayouts illegal) {
  scenario.input.protect_from(output);
  const auto source = scenario.input.read_text();
  ScenarioFile file = [&] {
    try {
      Node document = parse_yaml(source);
      // The saved scenario still needs a file that an override takes the place of.
      protect_files_named_in(document, output);
      return read_scenario(std::move(document), scenario.overrides, placements, illegal);
    } catch (const InvalidInput&) {
      refuse_launch_file(source);
      throw;
    }
  }();
  protect_files_named_in(file.document, output);
  if (output) check_writable(*output);
  monitor.warn(file.warnings);
  monitor.stop_if_interrupted();
  return file;
}

}  // namespace sim::api
