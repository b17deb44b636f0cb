// Works out the commands that a script would run, and runs none of them. It reads the scripts that this one
// sources or calls.
#pragma once

#include <map>

#include "scenarios/frameworks/common/named_files.h"
#include "scenarios/frameworks/common/shell/argument.h"

namespace sim::shell {

struct Invocation {
  Arguments arguments;
  std::string doubt;  ///< The mark of a condition that decides whether it runs, if one is unknown.
  std::map<std::string, std::string>
      environment;  ///< What the script exports, or sets before the program's name.
  /// This has the text that the script has written to each file that is among the arguments.
  std::map<std::string, std::string> written_files;
  Position position;
};

struct ScriptRun {
  std::vector<Invocation> invocations;  ///< Of programs, in order.
  Unknowns unknowns;
  std::vector<std::string> notes;
  /// These scripts are sourced or called, and could not be read. Each has the place that names it.
  std::vector<std::pair<std::string, Position>> missing_files;
  std::optional<Position> stop;  ///< Here it is certain to stop early.
  std::vector<std::string> unused_environment;
  bool takes_arguments = false;
};

/// Where a condition is unknown, both ways are followed, and what they set differently becomes unknown. A
/// value in `environment` also replaces whatever unknown value the script gives that variable. Throws
/// InvalidInput.
ScriptRun interpret(const std::shared_ptr<const Source>& source, std::string_view text, int first_line,
                    const std::map<std::string, std::string>& environment,
                    std::span<const std::string> arguments, NamedFiles& files);

}  // namespace sim::shell
