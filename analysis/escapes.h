// Names from a scenario stay text wherever they are written.
#pragma once

#include <string>
#include <vector>

namespace sim {

/// In quotes. It is also safe inside an HTML script element.
std::string json_string(std::string_view text);

}  // namespace sim
