// The command with which a script starts a framework's job.
#pragma once

#include "scenarios/frameworks/common/import.h"
#include "scenarios/frameworks/common/settings.h"
#include "scenarios/frameworks/common/shell/interpreter.h"

namespace sim {

/// How to know a framework's launch among a script's commands.
struct LaunchSigns {
  std::string_view title;
  std::string_view expected;  ///< It ends the message "nothing here launches TITLE; expected ...".
  bool (*is_in)(std::string_view argument) = nullptr;  ///< A command with such an argument is the launch.
  /// In a log, the line that `set -x` echoed for the launch holds this text.
  std::string_view echoed;
  /// Where one argument says too little, this judges the whole of such a command. It may be null.
  bool (*is_launch)(const shell::Invocation& command) = nullptr;
};

struct ScriptLaunch {
  shell::Invocation command;
  /// These are the user's arguments, unless a script has taken them. They come after the command's own.
  std::span<const std::string> more_arguments;
  std::vector<std::string> notes;
};

/// Says whether the name or the first line shows a script, whatever config it may hold in a here-document.
bool is_plainly_a_script(const Source& source);

/// Finds the one launch in a script, or in a log that echoed it. `settings` gets the unknowns that its
/// arguments refer to. A `command` that is given stands in for the source's text. Throws InvalidInput.
ScriptLaunch find_launch(const std::shared_ptr<const Source>& source, const ImportOptions& options,
                         const LaunchSigns& signs, Settings& settings, std::string command = "");

Position position_of(const shell::Argument& argument, const std::shared_ptr<const Source>& source);

/// Gives the config that the script itself has written at `path`, or null. Throws InvalidInput if its text is
/// unknown.
std::shared_ptr<const Source> written_config(const shell::Invocation& launch, const std::string& path,
                                             Settings& settings);

/// Passes over an argument that is unknown as a whole. It is taken to be empty, with a note, if it is only a
/// variable that nothing sets. Otherwise it could be any setting, and this throws InvalidInput.
void pass_over_unknown(const shell::Argument& argument, Settings& settings, std::vector<std::string>& notes);

/// Of a launch's environment, only this variable bears on memory.
inline constexpr std::string_view kAllocatorVariable = "PYTORCH_CUDA_ALLOC_CONF";
/// Adds that variable to the settings under its own name, if the script sets it for the launch.
void add_allocator_options(const shell::Invocation& launch, const std::shared_ptr<const Source>& source,
                           Settings& settings);

}  // namespace sim
