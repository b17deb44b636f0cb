#pragma once

#include "scenarios/frameworks/common/shell/context.h"

namespace sim::shell {

/// Does what $(( )) does, its assignments included. Gives a mark if the expression is malformed, overflows,
/// divides by zero, or needs a value that is unknown.
std::string calculate(Context& context, const std::string& expression);

}  // namespace sim::shell
