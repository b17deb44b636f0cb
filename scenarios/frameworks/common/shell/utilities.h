// The commands that only print, and that scripts use to make a value: echo, printf, seq, dirname and so on.
#pragma once

#include "scenarios/frameworks/common/shell/script_files.h"

namespace sim::shell {

/// Gives what the command prints if it succeeds. Gives nothing for any other program, and for options or
/// operands that are not interpreted.
std::optional<std::string> output_of(Context& context, ScriptFiles& files, std::span<const Argument> command);

/// Gives what printf makes of a format and its operands, or nothing.
std::optional<std::string> formatted(Context& context, std::span<const Argument> operands);

}  // namespace sim::shell
