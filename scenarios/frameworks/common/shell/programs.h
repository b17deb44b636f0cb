// What well-known programs do to the files and the variables that a script goes on to use.
#pragma once

#include <map>
#include <string_view>

#include "scenarios/frameworks/common/shell/argument.h"

namespace sim::shell {

bool is_a_shell(std::string_view word);
/// Gives the operands that the command writes, replaces or removes.
std::span<const Argument> files_changed_by(std::span<const Argument> command);
/// Says whether a shell that starts after these words, such as `docker run IMAGE`, may lack an exported
/// variable.
bool may_withhold(std::span<const Argument> launcher, std::string_view variable);
/// Gives the variables that Slurm derives from a script's #SBATCH lines. One that is no plain count is empty.
std::map<std::string, std::string> variables_of_slurm(std::string_view script);

}  // namespace sim::shell
