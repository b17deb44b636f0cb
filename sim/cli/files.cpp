#include "sim/cli/files.h"

#include <fstream>
#include <iostream>

#include "analysis/trace/trace_file.h"
#include "scenarios/frameworks/common/console_text.h"
#include "sim/base/output_file.h"

namespace sim::cli {
namespace {

void refuse_same_file(const std::filesystem::path& input, const std::filesystem::path& output) {
  std::error_code either_is_missing;
  if (std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, output, either_is_missing))
    throw BadValue("writing {} would overwrite the input; choose another name", in_quotes(output.string()));
}

}  // namespace

std::shared_ptr<const Source> read_input(const std::string& path) {
  return path == "-" ? read_source("<stdin>", std::cin) : read_source(std::filesystem::path(path));
}

std::string read_bytes(const std::string& path, std::size_t largest_text) {
  std::ifstream file;
  if (path != "-") {
    if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
      throw BadValue("cannot read {}: it is a folder", in_quotes(path));
    file.open(path, std::ios::binary);
    if (!file) throw BadValue("cannot read {}: {}", in_quotes(path), std::generic_category().message(errno));
  }
  std::istream& stream = path == "-" ? std::cin : file;
  std::string bytes;
  for (std::string block(1 << 20, '\0'); stream;) {
    stream.read(block.data(), std::ssize(block));
    bytes.append(block.data(), stream.gcount());
    if (bytes.size() > largest_text && !is_hdf5(bytes))
      throw BadValue("{} is larger than the limit of {} MiB", in_quotes(path), largest_text >> 20);
  }
  return bytes;
}

std::shared_ptr<const Source> read_console_text(const std::string& path) {
  return decode_console_text(path == "-" ? "<stdin>" : path, read_bytes(path, kLargestLog),
                             std::filesystem::path(path).parent_path());
}

void write_or_print(const std::optional<std::string>& output, std::string_view text, const Console& console) {
  if (output) {
    write_whole_file(*output, text);
  } else {
    console.write(text);
  }
}

ScenarioFile load_scenario(const Arguments& arguments, const Console& console, Placements placements) {
  ScenarioFile file =
      read_scenario(parse_yaml(read_input(arguments.operands.front())), arguments.all("set"), placements);
  refuse_overwriting_files_of(file.document, arguments);
  for (const Diagnostic& warning : file.warnings) console.note(warning.render());
  return file;
}

std::string stem_of(const std::string& path) {
  return path == "-" ? "stdin" : std::filesystem::path(path).stem().string();
}

void refuse_overwriting_input(const Arguments& arguments, const std::filesystem::path& output) {
  for (const std::string& input : arguments.operands) refuse_same_file(input, output);
  for (const std::string_view flag : {"log", "cases", "plugin"}) {
    for (const std::string& input : arguments.all(flag)) refuse_same_file(input, output);
  }
}

void refuse_overwriting_files_of(const Node& document, const Arguments& arguments) {
  for (const std::string_view flag : {"output", "trace"}) {
    if (!arguments.has(flag)) continue;
    for (const std::filesystem::path& input : files_named_in(document))
      refuse_same_file(input, *arguments.text(flag));
  }
}

std::optional<std::string> output_path(const Arguments& arguments) {
  std::optional<std::string> path = arguments.text("output");
  if (path) refuse_overwriting_input(arguments, *path);
  return path;
}

}  // namespace sim::cli
