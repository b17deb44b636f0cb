// The flags that `search` and `sweep --search` share.
#pragma once

#include "sim/cli/command.h"
#include "sim/search/answer.h"
#include "sim/search/plugins.h"

namespace sim::cli {

inline constexpr Flag kPluginFlag{"plugin", "LIB", "load the strategies of a shared library; repeatable",
                                  true};
inline constexpr Flag kThreadsFlag{"threads", "N", "all cores by default"};

/// Without --threads.
std::vector<Flag> search_flags();

// Each throws BadValue.
int threads_of(const Arguments& arguments);
search::Strategies load_strategies(const Arguments& arguments);
/// That of --strategy; else the first of a plug-in; else the default.
const search::Strategy& chosen_strategy(const Arguments& arguments, const search::Strategies& strategies);
search::SearchSettings search_settings(const Arguments& arguments, const Scenario& scenario);

}  // namespace sim::cli
