// The flags that `search` and `sweep --search` share.
#pragma once

#include "sim/api/search.h"
#include "sim/cli/command.h"

namespace sim::cli {

inline constexpr Flag kPluginFlag{"plugin", "LIB", "load the strategies of a shared library; repeatable",
                                  true};
inline constexpr Flag kThreadsFlag{"threads", "N", "all cores by default"};

/// These flags make a SearchMethod.
std::vector<Flag> search_flags();

std::vector<std::filesystem::path> plugins_of(const Arguments& arguments);
/// Throws BadValue.
api::SearchMethod search_method(const Arguments& arguments);

}  // namespace sim::cli
