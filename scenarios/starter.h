#pragma once

#include <string>

namespace sim {

/// A commented scenario for that algorithm, which runs and fits as it is. Throws BadValue.
std::string starter_scenario(const std::string& algorithm);

}  // namespace sim
