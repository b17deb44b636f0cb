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
/// Expands a word that bash may pass over, or expand in a subshell. So whatever it assigns becomes unknown.
std::string expand_in_doubt(Context& context, const Word& word,
                            std::string (*expand)(Context&, const Word&) = expand_text);

}  // namespace sim::shell
