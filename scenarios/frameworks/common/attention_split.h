// An engine whose tp ranks fall into groups that each schedule their own requests.
#pragma once

#include "scenarios/frameworks/common/draft.h"

namespace sim {

/// Writes `attention_dp` and `attention_tp` into an engine's entry, whose `tp` counts the ranks of all so
/// many `schedulers`.
void split_attention(Node& entry, int schedulers);

/// Gives the schedulers of SGLang under enable_dp_attention: its dp_size, which is at `key` or else `usual`.
/// Throws InvalidInput if that does not divide the entry's `tp`.
int sglang_schedulers(Settings& settings, Draft& draft, const std::string& key, int usual, const Node& entry);

}  // namespace sim
