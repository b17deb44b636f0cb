// Works out the commands that a script would run, and runs none of them. It opens no file.
#pragma once

#include "scenarios/frameworks/common/shell/expansion.h"

namespace sim::shell {

struct Invocation {
  Arguments arguments;
  std::string doubt;  ///< The mark of a condition that decides whether it runs, if one is unknown.
  std::map<std::string, std::string>
      environment;  ///< What the script exports, or sets before the program's name.
};

struct ScriptRun {
  std::vector<Invocation> invocations;  ///< Of programs, in order.
  Unknowns unknowns;
  std::vector<int> lines_that_source;  ///< Another file, which is not read.
  int exit_line = 0;                   ///< Where it is certain to stop early, or 0.
  std::vector<std::string> unused_environment;
};

/// Where a condition is unknown, both ways are followed, and what they set differently becomes unknown. A
/// value in `environment` also replaces whatever unknown value the script gives that variable. Throws
/// InvalidInput.
ScriptRun interpret(const std::shared_ptr<const Source>& source, std::string_view text, int first_line,
                    const std::map<std::string, std::string>& environment,
                    std::span<const std::string> arguments);

}  // namespace sim::shell
