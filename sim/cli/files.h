// The files that commands read and write.
#pragma once

#include <filesystem>

#include "scenarios/reader.h"
#include "sim/base/document/source.h"
#include "sim/cli/command.h"

namespace sim::cli {

/// The file at `path`, or standard input for "-".
std::shared_ptr<const Source> read_input(const std::string& path);

inline constexpr std::size_t kLargestLog = std::size_t{256} << 20;

/// The same as bytes. Only an HDF5 file may be larger than `largest_text`. Throws BadValue.
std::string read_bytes(const std::string& path, std::size_t largest_text = kLargestSource);
/// The same for a log, or for what may be one.
std::shared_ptr<const Source> read_console_text(const std::string& path);
void write_or_print(const std::optional<std::string>& output, std::string_view text, const Console& console);

/// The first operand, with each --set applied. Warnings go to standard error.
ScenarioFile load_scenario(const Arguments& arguments, const Console& console,
                           Placements placements = Placements::required);

/// What an output is named after: the stem of `path`, or "stdin".
std::string stem_of(const std::string& path);
/// Throws BadValue if `output` is one of the operands.
void refuse_overwriting_input(const Arguments& arguments, const std::filesystem::path& output);
/// Throws BadValue if --output or --trace is a file that the scenario refers to.
void refuse_overwriting_files_of(const Node& document, const Arguments& arguments);
/// The value of --output, checked before any work is done.
std::optional<std::string> output_path(const Arguments& arguments);

}  // namespace sim::cli
