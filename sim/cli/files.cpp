#include "sim/cli/files.h"

#include <iostream>

#include "scenarios/document/source.h"

namespace sim::cli {

std::shared_ptr<const Source> read_input(const std::string& path) {
  return path == "-" ? read_source("<stdin>", std::cin) : read_source(std::filesystem::path(path));
}

ScenarioFile load_scenario(const Arguments& arguments, const Console& console, Placements placements) {
  ScenarioFile file =
      read_scenario(parse_yaml(read_input(arguments.operands.front())), arguments.all("set"), placements);
  for (const Diagnostic& warning : file.warnings) console.note(warning.render());
  return file;
}

std::string stem_of(const std::string& path) {
  return path == "-" ? "stdin" : std::filesystem::path(path).stem().string();
}

void refuse_overwriting_input(const Arguments& arguments, const std::filesystem::path& output) {
  for (const std::string& input : arguments.operands) {
    std::error_code either_is_missing;
    if (std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, output, either_is_missing)) {
      throw BadValue("writing {} would overwrite the input; choose another name", in_quotes(output.string()));
    }
  }
}

std::optional<std::string> output_path(const Arguments& arguments) {
  std::optional<std::string> path = arguments.text("output");
  if (path) refuse_overwriting_input(arguments, *path);
  return path;
}

}  // namespace sim::cli
