// Where a condition is unknown, both ways are followed. This is what is still known where they meet.
#pragma once

#include "scenarios/frameworks/common/shell/context.h"

namespace sim::shell {

/// Makes the context's state one that covers `other` too. `doubt` is the mark of what decides between them.
void merge(Context& context, State other, const std::string& doubt);

/// Does the same for the states before and after one more round of a loop. Whatever the round changes becomes
/// unknown as a whole, so that a few rounds cover any number. Says whether that is still `before`.
bool widen(Context& context, const State& before, const std::string& doubt);

/// Gives a text that stands for either of two. `variable` settles it, if `doubt` names no other.
std::string either_text(Context& context, const std::string& a, const std::string& b,
                        const std::string& doubt, const std::string& variable);

}  // namespace sim::shell
