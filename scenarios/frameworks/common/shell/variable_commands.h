// Assignments, and the built-in commands that set variables or options.
#pragma once

#include "scenarios/frameworks/common/shell/script_files.h"

namespace sim::shell {

void run_assignment(Context& context, const Assignment& assignment);

/// Runs `export`, `local`, `declare` or `readonly`.
void run_declaration(Context& context, std::span<const Argument> command,
                     std::span<const Assignment> assignments);

/// Runs `read` or `mapfile`, and gives whether it succeeds.
Truth run_reader(Context& context, std::span<const Argument> command);

/// Runs any built-in command that sets variables, and gives whether it succeeds. Gives nothing for another.
std::optional<Truth> run_variable_command(Context& context, ScriptFiles& files,
                                          std::span<const Argument> command);

/// Assigns to NAME or NAME[SUBSCRIPT]. If that is unknown, every variable becomes so.
void assign_to(Context& context, const std::string& target, Argument value, bool appends = false);

}  // namespace sim::shell
