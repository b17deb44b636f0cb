#pragma once

#include "scenarios/frameworks/common/shell/context.h"

namespace sim::shell {

/// Gives the words that a{b,c} or {1..4} stands for.
std::vector<Word> expand_braces(Context& context, const Word& word);

}  // namespace sim::shell
