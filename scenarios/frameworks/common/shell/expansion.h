// Turns words into arguments. Whatever form is not interpreted becomes a mark.
#pragma once

#include "scenarios/frameworks/common/shell/context.h"

namespace sim::shell {

/// Expands braces, and splits where an expansion is not quoted.
Arguments expand_arguments(Context& context, std::span<const Word> words);
/// Does not split, as on the right of an assignment.
std::string expand_text(Context& context, const Word& word);
/// Gives a glob in which what was quoted matches only itself.
std::string expand_pattern(Context& context, const Word& word);

}  // namespace sim::shell
